import json
from dataclasses import replace

import kaldi_native_fbank as knf
import numpy as np
import pytest
from onnx import TensorProto, helper

import floorholder
from dialogue import ANN, BOB, CY, find_dominant_speakers, make_dialogue, save_audio
from floorholder.audio.reading import sample_blocks
from floorholder.common.errors import InputError
from floorholder.common.onnx_session import open_session
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.counting.counter import count_speakers
from floorholder.dsp import mfcc
from floorholder.embedding import validation
from floorholder.embedding.extractor import Excerpt
from floorholder.embedding.pretrained import PretrainedExtractor, open_voice_model
from floorholder.features.extraction import extract_features
from floorholder.hmm.decoding import find_speakers
from floorholder.models.loading import load_models, load_thresholds
from floorholder.models.voice_model import select_voice_model
from floorholder.segmentation.windows import CHUNK_SAMPLES
from floorholder.shipped import VOICE
from stand_in_model import DIMENSION, build_stand_in_model


def build_tiny_model(name="feats", bins=80, pooled=True, **metadata):
    """A model whose embedding is the L2 norm of each mel bin over time."""
    node = helper.make_node("Abs", [name], ["embs"])
    if pooled:
        node = helper.make_node("ReduceL2", [name], ["embs"], axes=[1], keepdims=0)
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", "frames", bins])]
    outputs = [helper.make_tensor_value_info("embs", TensorProto.FLOAT, None)]
    graph = helper.make_graph([node], "tiny", inputs, outputs)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, metadata)
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("name", "metadata", "scale", "window"),
    [
        ("feats", {}, 32768, "hamming"),
        ("input_features", {}, 32768, "hamming"),
        ("feature", {}, 1, "povey"),
        ("x", {"framework": "3d-speaker", "normalize_samples": "1"}, 1, "povey"),
        ("feats", {"framework": "3d-speaker", "normalize_samples": "0"}, 32768, "povey"),
    ],
)
def test_filter_bank_matches_kaldi(name, metadata, scale, window):
    samples = make_dialogue(ANN, seconds=1)[0]
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.mel_opts.num_bins = 80
    kaldi = knf.OnlineFbank(options)
    kaldi.accept_waveform(16000, (samples * scale).tolist())
    expected = np.array([kaldi.get_frame(t) for t in range(kaldi.num_frames_ready)])

    model = PretrainedExtractor(open_session(build_tiny_model(name, **metadata)), "tiny")
    fbank = model.compute_filter_bank(mfcc.cut_frames(samples))
    np.testing.assert_allclose(fbank, expected, atol=5e-3)
    deviation = expected.std(axis=0)
    np.testing.assert_allclose(
        model.compute_embedding(fbank), deviation / np.linalg.norm(deviation), atol=1e-4
    )


def test_mean_direction_is_projected_out():
    model = PretrainedExtractor(open_session(build_tiny_model()), "tiny")
    clips = [make_dialogue(speaker, seconds=1)[0] for speaker in (ANN, BOB)]
    raw = [
        model.compute_embedding(model.compute_filter_bank(mfcc.cut_centered_frames(clip)))
        for clip in clips
    ]
    frames = [model(Excerpt(clip, np.zeros((100, 256)), lambda: [(0, 13)]))[0] for clip in clips]
    assert raw[0] @ raw[1] > 0.9
    assert frames[0] @ frames[1] < 0.7


def test_sample_embeddings_are_cached_and_recomputed_if_corrupt(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    session = open_session(build_tiny_model())
    expected = PretrainedExtractor(session, "tiny", "v1").sample_embeddings
    with monkeypatch.context() as patch:
        patch.delattr(PretrainedExtractor, "compute_embedding")
        cached = PretrainedExtractor(session, "tiny", "v1").sample_embeddings
    np.testing.assert_array_equal(cached, expected, strict=True)

    [cache_path] = tmp_path.glob("floorholder/*.zip")
    content = cache_path.read_bytes()
    for corrupt in b"", content[:2000], content[:2000] + bytes(100) + content[2100:]:
        cache_path.write_bytes(corrupt)
        recomputed = PretrainedExtractor(session, "tiny", "v1").sample_embeddings
        np.testing.assert_array_equal(recomputed, expected)


def test_changed_front_end_invalidates_cached_sample_embeddings(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    session = open_session(build_tiny_model())
    original = PretrainedExtractor(session, "tiny", "v1").sample_embeddings
    monkeypatch.setattr(mfcc, "PREEMPHASIS", 0.5)
    expected = PretrainedExtractor(session, "tiny").sample_embeddings
    assert not np.array_equal(expected, original)
    actual = PretrainedExtractor(session, "tiny", "v1").sample_embeddings
    np.testing.assert_array_equal(actual, expected)


def test_copy_of_shipped_network_gives_same_embeddings(tmp_path, segmenter_file):
    (tmp_path / "custom.onnx").write_bytes(VOICE.read_bytes())
    samples = make_dialogue(ANN, BOB)[0]
    result = floorholder.diarize(samples, 16000, voice_model=tmp_path / "custom.onnx")
    np.testing.assert_array_equal(result.embeddings, floorholder.diarize(samples, 16000).embeddings)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (b"not a model", "not an ONNX model"),
        (build_tiny_model("waveform"), "takes waveform"),
        (build_tiny_model(bins=40), "fails on"),
        (build_tiny_model(pooled=False), "no single vector"),
        (build_tiny_model("mel_power"), "fails on mel_power"),
        (build_tiny_model(), "does not tell the sample voices apart"),
    ],
    ids=["text", "input", "bins", "frames", "mel bins", "untrained"],
)
def test_open_voice_model_rejects_invalid_model(model, cause):
    with pytest.raises(InputError, match=f"my.onnx: .*{cause}"):
        open_voice_model(model, "my.onnx")


@pytest.mark.parametrize("dimension", [16, 192])
def test_random_and_constant_embeddings_fail_validation(dimension):
    shape = len(validation.read_sample_clips()), dimension
    random = [np.random.default_rng(seed).normal(size=shape) for seed in range(100)]
    for vectors in *random, np.ones(shape), np.zeros(shape), np.full(shape, np.nan):
        with pytest.raises(InputError, match="does not tell the sample voices apart"):
            validation.validate_sample_embeddings(vectors, "model")


def test_the_shipped_network_passes_validation_with_a_margin(monkeypatch):
    monkeypatch.setattr(validation, "MIN_AUC", validation.MIN_AUC + 0.1)
    open_voice_model(VOICE.read_bytes(), "small")


def test_speech_has_unit_vectors_through_last_chunk(tmp_path, segmenter_file):
    (tmp_path / "m.onnx").write_bytes(build_stand_in_model())
    # No window starts in the last chunk.
    samples = np.resize(make_dialogue(ANN, BOB)[0], CHUNK_SAMPLES + 32_000)
    models = load_models(Settings(voice_model=str(tmp_path)))
    features = extract_features(sample_blocks(samples, 16000), models.features, threads=2)
    norms = np.linalg.norm(features.embeddings, axis=1).round(2)
    assert features.embeddings.shape == (-(-features.num_frames // 8), DIMENSION)
    assert set(norms.tolist()) == {0, 1}
    assert norms[-25:].mean() > 0.6


def test_voiceprints_are_matched_in_their_embedding_space(tmp_path, segmenter_file):
    model, audio_path = (
        tmp_path / "m.onnx",
        save_audio(tmp_path / "talk.wav", ANN, BOB, CY, seconds=6),
    )
    model.write_bytes(build_stand_in_model())
    voices = tmp_path / "voices"

    def enroll(name, speaker, **options):
        clip = save_audio(tmp_path / f"{name}.wav", speaker, seconds=10, part="train")
        return floorholder.enroll(name, clip, voices, **options)[0]

    def find_names(**options):
        result = floorholder.diarize(audio_path, voices=voices, num_speakers=3, **options)
        return find_dominant_speakers(result.turns, 3, seconds=6)

    enroll("Bob", BOB)
    path = enroll("Ann", ANN, voice_model=model)
    assert find_names(voice_model=model) == find_names() == ["Ann", "Bob", "speaker3"]

    stored = json.loads(path.read_text())
    assert len(stored["vector"]) == DIMENSION
    path.write_text(json.dumps({key: stored[key] for key in stored if key != "auxiliary"}))
    assert find_names(voice_model=model) == ["Ann", "Bob", "speaker3"]
    for call in find_names, lambda: enroll("Cy", CY):
        with pytest.raises(InputError, match="give the same --voice-model"):
            call()


def test_auxiliary_embeddings_separate_speakers_alone(tmp_path, segmenter_file):
    (tmp_path / "m.onnx").write_bytes(build_stand_in_model())
    models = load_models(Settings(voice_model=str(tmp_path)))
    features = extract_features(
        sample_blocks(make_dialogue(ANN, BOB, ANN)[0], 16000), models.features, threads=2
    )
    ablated = replace(features, embeddings=0 * features.embeddings, cepstra=0 * features.cepstra)
    counts = count_speakers(ablated, models.counter)
    speakers = find_speakers(ablated, counts, Constraints(), Settings(), models.decoder)
    first, second, third = (
        part.sum(axis=0).argmax() for part in np.array_split(speakers.activity, 3)
    )
    assert first == third != second
    assert speakers.voiceprints.shape == (2, DIMENSION)


def test_pretrained_model_has_its_own_thresholds(tmp_path):
    (tmp_path / "pretrained.onnx").write_bytes(build_stand_in_model())
    (tmp_path / "custom.onnx").write_bytes(VOICE.read_bytes())
    pretrained, custom, default = (
        load_thresholds(settings, select_voice_model(settings))
        for settings in (
            Settings(voice_model=f"{tmp_path}/pretrained.onnx"),
            Settings(voice_model=f"{tmp_path}/custom.onnx"),
            Settings(),
        )
    )
    assert pretrained == (0.63, 0.63)
    assert custom == default
