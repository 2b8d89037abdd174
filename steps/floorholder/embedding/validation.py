"""Validation of a voice model as it loads, by speaker verification on the shipped samples."""

import numpy as np

from floorholder import shipped
from floorholder.audio.reading import read_mono
from floorholder.common.arrays import STRIDE, Floats, normalize_l2
from floorholder.common.errors import InputError
from floorholder.dsp import mfcc
from floorholder.embedding.extractor import EmbeddingExtractor, Excerpt

SAMPLE_FRAMES = 56
CLIPS_PER_VOICE = 3
"""`shipped.SAMPLE_VOICES` has this many consecutive clips of each voice, of SAMPLE_FRAMES each."""
MIN_AUC = 0.75
"""Working models reach over 0.9. Random output has 0.5, with a standard deviation of 0.07."""
FINGERPRINT_BITS = 128


def read_sample_clips() -> list[Floats]:
    """The frames [SAMPLE_FRAMES, 400] of each clip."""
    frames = mfcc.cut_centered_frames(read_mono(shipped.SAMPLE_VOICES))
    return np.array_split(frames, len(frames) // SAMPLE_FRAMES)


def compute_auc(vectors: Floats) -> float:
    """The probability that two clips of one voice have a higher cosine than clips of two voices.

    `vectors` [clips, D] are the sample clips' embeddings. Their mean is subtracted first.
    """
    vectors = normalize_l2(np.nan_to_num(vectors, posinf=0, neginf=0))
    centered = normalize_l2(vectors - vectors.mean(axis=0))
    first, second = np.triu_indices(len(vectors), 1)
    cosines = (centered[first] * centered[second]).sum(axis=1)
    is_target = first // CLIPS_PER_VOICE == second // CLIPS_PER_VOICE
    return float(np.mean(cosines[is_target, None] > cosines[~is_target]))


def validate_sample_embeddings(vectors: Floats, model_name: str) -> None:
    if (auc := compute_auc(vectors)) < MIN_AUC:
        raise InputError(
            f"{model_name}: does not tell the sample voices apart (AUC {auc:.2f}, minimum "
            f"{MIN_AUC}); its weights are damaged, or it expects other input features"
        )


def compute_extractor_fingerprint(extractor: EmbeddingExtractor) -> str:
    """A locality-sensitive hash of the extractor's output on the sample voices, in hexadecimal.

    Bit k is the sign of sum_i x_i sin(k i^2), a fixed pseudorandom projection of the flattened
    output x. Outputs at an angle a differ in about a / pi of their bits.
    """
    samples = read_mono(shipped.SAMPLE_VOICES)
    power, _ = mfcc.compute_power_spectrum(mfcc.cut_centered_frames(samples * mfcc.INT16_SCALE))
    excerpt = Excerpt(samples, power, lambda: [(0, len(power) // STRIDE)])
    output = np.asarray(extractor(excerpt), float).ravel()
    phases = np.arange(1, len(output) + 1, dtype=float) ** 2
    bits = [output @ np.sin(k * phases) > 0 for k in range(1, FINGERPRINT_BITS + 1)]
    return np.packbits(bits).tobytes().hex()
