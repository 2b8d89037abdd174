import numpy as np
import pytest

from floorholder.common.arrays import find_runs
from libs.simulation import timelines


@pytest.mark.parametrize(("speakers", "frames"), [(1, 200), (2, 3000), (8, 18000), (20, 120000)])
def test_all_speakers_are_active_and_overlap_is_limited_to_four(speakers, frames):
    rng = np.random.default_rng(0)
    for _ in range(5):
        proportions = timelines.sample_talk_proportions(rng, speakers)
        activity = timelines.sample_conversation(rng, proportions, frames, backchannel_scale=5)
        assert activity.shape == (frames, speakers)
        assert activity.any(axis=0).all()
        assert activity.sum(axis=1).max() <= 4


def test_conversation_has_pauses_overlap_and_uneven_speaking_time():
    proportions = np.array([0.55, 0.25, 0.15, 0.05])
    activity = timelines.sample_conversation(np.random.default_rng(0), proportions, 120000)
    counts = np.bincount(activity.sum(axis=1)) / len(activity)
    assert 0.05 < counts[0] < 0.25
    assert 0.02 < counts[2:].sum() < 0.2
    assert (np.diff(activity.sum(axis=0)) < 0).all()


def test_fit_turn_sets_turn_lengths():
    expected_lengths = [[], [], []]

    def fit_turn(speaker, frames):
        expected_lengths[speaker].append(frames + 37)
        return frames + 37

    activity = timelines.sample_conversation(
        np.random.default_rng(0), np.ones(3) / 3, 9000, 3, fit_turn
    )
    for speaker, lengths in enumerate(expected_lengths):
        actual = np.diff(find_runs(activity[:, speaker])).ravel().tolist()
        assert actual[:-1] == lengths[:-1]


@pytest.mark.parametrize("frames", [200, 1100, 6000])
def test_balanced_timelines_give_each_count_a_tenth(frames):
    rng = np.random.default_rng(0)
    for speakers in [4, 7] * 20:
        counts = np.bincount(timelines.sample_balanced(rng, speakers, frames).sum(axis=1))
        assert len(counts) == 5
        assert counts.min() >= frames / 10


def test_an_excerpt_drops_the_fifth_speaker():
    excerpt = timelines.cut_excerpt(np.random.default_rng(0), np.ones((50, 5), dtype=bool), 80)
    assert excerpt.sum(axis=1).tolist() == [4] * 50


def test_only_one_speaker_gets_the_first_role():
    assert timelines.assign_roles(["PM", "UI", "ME"], 5) == ["PM", "UI", "ME", "UI", "ME"]
