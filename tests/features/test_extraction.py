from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from dialogue import ANN, make_dialogue
from floorholder.audio.reading import read_mono
from floorholder.config.settings import Settings
from floorholder.dsp import mfcc
from floorholder.embedding.extractor import Excerpt
from floorholder.features.extraction import extract_features
from floorholder.models.loading import load_feature_models
from floorholder.models.voice_model import select_voice_model
from floorholder.segmentation.windows import (
    CHUNK_SAMPLES,
    WINDOW_FRAMES,
    WINDOW_SAMPLES,
    Windows,
    window_starts,
)

DEMO = Path(__file__).parents[2] / "data" / "demo" / "test" / "audio"


@pytest.fixture(scope="module")
def speech():
    return read_mono(min(DEMO.iterdir()))


@pytest.fixture(scope="module")
def models(segmenter_file):
    return load_feature_models(Settings(), select_voice_model(Settings()))


def split_blocks(samples, size):
    return (samples[None, start : start + size] for start in range(0, len(samples), size))


@pytest.mark.parametrize(
    "length", [CHUNK_SAMPLES + 50, CHUNK_SAMPLES + 100, CHUNK_SAMPLES + WINDOW_SAMPLES + 300]
)
def test_chunked_features_equal_unchunked(models, speech, length):
    samples = speech[:length]
    features = extract_features(split_blocks(samples, 70_001), models, threads=2)
    power, energy = mfcc.compute_power_spectrum(
        mfcc.cut_centered_frames(samples * mfcc.INT16_SCALE)
    )
    assert features.num_samples == length
    assert len(features.segmenter) == len(window_starts(length)) * WINDOW_FRAMES
    np.testing.assert_allclose(
        features.mfcc, mfcc.add_deltas(mfcc.compute_mfcc(power, energy)), atol=1e-3
    )
    expected = models.extractor(Excerpt(samples, power, list))
    np.testing.assert_allclose(features.embeddings, expected, rtol=1e-3, atol=1e-4)


def test_features_are_identical_for_any_threads_and_block_size(models, speech):
    serial = extract_features(split_blocks(speech, 160_000), models, threads=1)
    parallel = extract_features(split_blocks(speech, 33_333), models, threads=3)
    for field in fields(serial):
        assert np.array_equal(getattr(serial, field.name), getattr(parallel, field.name)), (
            field.name
        )


@pytest.mark.parametrize("level", [0, 1e-3])
def test_vad_skips_silent_windows_but_not_quiet_speech(models, level):
    word, requested_starts = make_dialogue(ANN, seconds=1)[0], []
    samples = np.random.default_rng(0).normal(0, level, 35 * 16000).astype(np.float32)
    samples[16000 : 16000 + len(word)] += word * (3e-3 / word.std())

    def record_starts(samples, starts):
        requested_starts.extend(starts)
        return models.segmenter(samples, starts)

    features = extract_features(
        split_blocks(samples, 160_000), models._replace(segmenter=record_starts)
    )
    speech = Windows(features.segmenter, len(samples)).compute_count_posteriors()[:, 0] < 0.5
    assert requested_starts == [0]
    assert speech[100:200].mean() > 0.6
    assert not speech[300:].any()
