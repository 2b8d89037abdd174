import numpy as np
import pytest
from scipy import signal

import floorholder
from dialogue import ANN, BOB, make_dialogue, read_solo_speech
from floorholder.counting.posterior_fusion import ECHO_THRESHOLD, PRIORS, fuse_count_posteriors
from floorholder.dsp.echo import compute_echo_strength
from floorholder.turns import turns_to_activity
from libs.simulation import augmentation


def make_auxiliary_features(*classes, echo=0.0):
    return np.tile(np.array([*np.log(classes), echo], np.float32), (20, 1))


COUNTS = np.tile(np.array([0.4, 0.45, 0.15], np.float32), (160, 1))


def test_prior_posteriors_leave_counts_unchanged():
    np.testing.assert_allclose(
        fuse_count_posteriors(COUNTS, make_auxiliary_features(*PRIORS)), COUNTS, atol=2e-3
    )


def test_each_auxiliary_feature_shifts_its_count():
    assert (
        fuse_count_posteriors(COUNTS, make_auxiliary_features(0.001, 0.005, 0.001, 0.993))[
            :, 0
        ].min()
        > 0.97
    )  # music
    assert (
        fuse_count_posteriors(COUNTS, make_auxiliary_features(0.001, 0.99, 0.008, 0.001))[
            :, 1
        ].min()
        > 0.75
    )
    assert (
        fuse_count_posteriors(COUNTS, make_auxiliary_features(0.001, 0.2, 0.798, 0.001))[:, 2].min()
        > 0.5
    )
    np.testing.assert_allclose(
        fuse_count_posteriors(COUNTS, make_auxiliary_features(*PRIORS, echo=30))[0],
        [0.4, 0.6, 0],
        atol=2e-3,
    )


@pytest.mark.parametrize("seed", range(4))
def test_echo_strength_separates_echo_from_overlap(seed):
    rng, all_steps = np.random.default_rng(seed), np.ones(50, bool)
    ann, bob = (read_solo_speech(speaker, "test")[:64000] for speaker in (ANN, BOB))
    with_echo = signal.fftconvolve(
        ann, augmentation.add_echo(rng, np.ones(1), np.eye(1, 300, 128)[0])
    )
    assert compute_echo_strength(with_echo, all_steps).min() > ECHO_THRESHOLD
    assert compute_echo_strength(ann + np.roll(bob, 999 * seed), all_steps).max() < ECHO_THRESHOLD
    assert not compute_echo_strength(with_echo, ~all_steps).any()


def test_echo_is_not_diarized_as_overlap(segmenter_file):
    samples, reference = make_dialogue(ANN, BOB, ANN, BOB, seconds=5)
    far_end = samples * turns_to_activity(reference, [ANN, BOB], len(samples) // 160)[:, 1].repeat(
        160
    )
    result = floorholder.diarize(samples + 0.7 * np.pad(far_end, (3300, 0))[: len(far_end)], 16000)
    assert len(result.speakers) == 2
    assert np.mean(result.compute_activity().sum(axis=1) > 1) < 0.02


def test_fusion_detects_short_pause_that_segmenter_misses():
    counts = np.tile(np.array([0.1, 0.9, 0], np.float32), (160, 1))
    auxiliary_features = make_auxiliary_features(0.05, 0.9, 0.04, 0.01)
    auxiliary_features[8:11] = make_auxiliary_features(0.97, 0.02, 0.005, 0.005)[0]
    silent_frames = np.flatnonzero(fuse_count_posteriors(counts, auxiliary_features)[:, 0] > 0.5)
    assert {*range(68, 84)} <= {*silent_frames} <= {*range(64, 88)}
