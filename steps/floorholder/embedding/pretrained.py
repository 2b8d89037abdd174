"""A WeSpeaker or 3D-Speaker model, adapted to return one vector for each step.

Such a model pools its input into one vector. So it runs on each of the segmenter's segments, and
the segment's unit vector is repeated over its steps.
"""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from floorholder.common.arrays import STRIDE, Floats, normalize_l2
from floorholder.common.errors import InputError
from floorholder.common.onnx_session import Session, open_session
from floorholder.common.scheduler import count_usable_cores
from floorholder.dsp import mfcc
from floorholder.embedding.extractor import EmbeddingExtractor, EmbeddingNetwork, Excerpt
from floorholder.embedding.validation import read_sample_clips, validate_sample_embeddings
from floorholder.storage.user_cache import load_cached_values

MEL_BINS = 80
_WESPEAKER, _THREE_D_SPEAKER = (mfcc.INT16_SCALE, mfcc.HAMMING), (1.0, mfcc.POVEY)
FRONT_ENDS = {
    "feats": _WESPEAKER,
    "input_features": _WESPEAKER,  # as transformers exports it
    "feature": _THREE_D_SPEAKER,
    "wespeaker": _WESPEAKER,
    "3d-speaker": _THREE_D_SPEAKER,
}
"""The scale of the samples and the window, by sherpa-onnx's `framework` or the input's name."""
MIN_INPUT_FRAMES = 48
"""A shorter segment is tiled, since the networks subsample time."""


def open_voice_model(model: bytes, name: str, version: str | None = None) -> EmbeddingExtractor:
    """A network like the shipped one, or a third-party pretrained model.

    Raises `InputError` unless it passes `validate_sample_embeddings`. A pretrained model's
    embeddings of the sample voices are cached if its `version` is given.
    """
    try:
        session = open_session(model)
    except Exception:  # onnxruntime's errors have no base class of their own
        raise InputError(f"{name}: not an ONNX model with its weights inside") from None
    if [node.name for node in session.get_inputs()] != [EmbeddingNetwork.INPUT]:
        extractor = PretrainedExtractor(session, name, version)
        validate_sample_embeddings(extractor.sample_embeddings, name)
        return extractor
    network = EmbeddingNetwork(session)
    spectra = [
        mfcc.compute_power_spectrum(clip * mfcc.INT16_SCALE)[0] for clip in read_sample_clips()
    ]
    try:
        vectors = [network(Excerpt(np.zeros(0), power, tuple)).sum(axis=0) for power in spectra]
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{name}: fails on {EmbeddingNetwork.INPUT}: {cause}") from None
    validate_sample_embeddings(np.array(vectors), name)
    return network


class PretrainedExtractor:
    def __init__(self, session: Session, name: str, version: str | None = None) -> None:
        self._session, self._name = session, name
        inputs = [node.name for node in session.get_inputs()]
        metadata = session.get_modelmeta().custom_metadata_map
        front_end = metadata.get("framework") or ", ".join(inputs)
        if len(inputs) != 1 or front_end not in FRONT_ENDS:
            raise InputError(
                f"{name}: takes {', '.join(inputs)}, and is not a model of WeSpeaker or 3D-Speaker "
                "by its input (feats, input_features, feature) or the framework in its metadata"
            )
        self._input, (self._scale, self._window) = inputs[0], FRONT_ENDS[front_end]
        if "normalize_samples" in metadata:
            self._scale = mfcc.INT16_SCALE if metadata["normalize_samples"] == "0" else 1.0
        # Embeddings of short segments share a model-dependent mean direction. Projecting it out
        # brings the cosines into the range on which the shipped back end was fitted.
        self.sample_embeddings = self._load_sample_embeddings(version)
        self._mean_direction = normalize_l2(self.sample_embeddings.mean(axis=0))

    def __call__(self, excerpt: Excerpt) -> Floats:
        frames = mfcc.cut_centered_frames(excerpt.samples)
        vectors = np.zeros((excerpt.steps, len(self._mean_direction)), np.float32)
        for start, end in excerpt.stretches():
            vectors[start:end] = self.compute_embedding(
                self.compute_filter_bank(frames[start * STRIDE : end * STRIDE])
            )
        return normalize_l2(
            vectors - np.outer(vectors @ self._mean_direction, self._mean_direction)
        )

    def compute_filter_bank(self, frames: Floats) -> Floats:
        """Kaldi's fbank, as the model was trained on: [T, 400] -> [T, 80]."""
        return mfcc.compute_log_mel(
            mfcc.compute_power_spectrum(frames * self._scale, self._window)[0], MEL_BINS
        )

    def compute_embedding(self, fbank: Floats) -> Floats:
        """[T, 80] -> a unit vector [D]."""
        fbank = np.tile(fbank - fbank.mean(axis=0), (-(-MIN_INPUT_FRAMES // len(fbank)), 1))
        try:
            vector = self._session.run(None, {self._input: fbank[None]})[-1]
        except Exception as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self._name}: fails on [1, frames, 80]: {cause}") from None
        return normalize_l2(np.nan_to_num(vector.ravel().astype(np.float32), posinf=0, neginf=0))

    def _load_sample_embeddings(self, version: str | None) -> Floats:
        """[clips, D]. Computing them takes as long as embedding 12 s of a recording."""
        clips = [self.compute_filter_bank(frames) for frames in read_sample_clips()]
        if version is None:
            return self._embed_clips(clips)
        # The key covers the model's input, so a change to the samples or the front end is a miss.
        name = f"sample-embeddings-{version}-{zlib.crc32(np.concatenate(clips).tobytes()):08x}"
        [content] = load_cached_values(
            name, ["vectors"], lambda: {"vectors": self._embed_clips(clips).tobytes()}
        )
        return np.frombuffer(content, np.float32).reshape(len(clips), -1)

    def _embed_clips(self, clips: list[Floats]) -> Floats:
        with ThreadPoolExecutor(count_usable_cores()) as pool:
            probe, *vectors = pool.map(self.compute_embedding, [clips[0][1:], *clips])
        if len(probe) != len(vectors[0]):
            raise InputError(f"{self._name}: returns no single vector for a segment of speech")
        return np.array(vectors, np.float32)
