import numpy as np
import pytest

from floorholder.hmm.min_speakers import assign_missing_speakers, compute_single_speaker_mask


def make_single_speaker_inputs(frames, speakers):
    activity = np.zeros((frames, speakers), bool)
    activity[:, 0] = True
    return activity, np.zeros(activity.shape)


def test_missing_speaker_gets_best_scoring_segment():
    activity, scores = make_single_speaker_inputs(1000, 2)
    scores[:, 1], scores[300:400, 1], scores[700:800, 1] = -5, -1, -2
    assert np.flatnonzero(assign_missing_speakers(activity, scores, 2)[:, 1]).tolist() == [
        *range(300, 400)
    ]


def test_satisfied_minimum_changes_nothing():
    activity, scores = make_single_speaker_inputs(100, 3)
    activity[50:] = [False, False, True]
    assert (assign_missing_speakers(activity, scores, 2) == activity).all()


@pytest.mark.parametrize("seed", range(20))
def test_every_speaker_gets_frames_and_speech_is_preserved(seed):
    rng = np.random.default_rng(seed)
    activity = (rng.random((30, 9)) < rng.random(9) ** 6).repeat(10, axis=0)
    activity[:100, 0] = True
    filled = assign_missing_speakers(activity, rng.normal(size=(300, 9)), 9)
    assert compute_single_speaker_mask(filled).any(axis=0).all()
    assert (filled.any(axis=1) == activity.any(axis=1)).all()


def test_too_little_speech_gives_fewer_speakers():
    activity, scores = make_single_speaker_inputs(20, 5)
    assert assign_missing_speakers(activity, scores, 5).any(axis=0).sum() == 2
