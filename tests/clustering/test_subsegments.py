import numpy as np

from floorholder.clustering.subsegments import (
    MAX_SUBSEGMENT_FRAMES,
    count_local_speaker_votes,
    cut_subsegments,
)
from ideal_segmenter import make_activity, make_ideal_windows

ACTIVITY = make_activity([(0.5, 4.2, 0), (4.2, 6, 1), (5.5, 13, 2), (15, 15.1, 0), (16, 20, 1)], 20)
SINGLE_SPEAKER = ACTIVITY.sum(axis=1) == 1


def test_subsegments_are_pure_and_cover_single_speaker_frames():
    subsegments = cut_subsegments(SINGLE_SPEAKER, make_ideal_windows(ACTIVITY))
    lengths = subsegments[:, 1] - subsegments[:, 0]
    majority_frames = np.array(
        [ACTIVITY[first:end].sum(axis=0).max() for first, end in subsegments]
    )
    assert (lengths - majority_frames <= 1).all()
    assert lengths.max() <= MAX_SUBSEGMENT_FRAMES
    assert SINGLE_SPEAKER.sum() - 30 < lengths.sum() < SINGLE_SPEAKER.sum()


def test_min_count_shortens_subsegments():
    activity = make_activity([(0.2, 1.2, 0)], 2)
    assert len(cut_subsegments(activity[:, 0], make_ideal_windows(activity), min_count=4)) >= 4


def test_votes_follow_the_local_speakers_of_each_window():
    votes = count_local_speaker_votes(
        np.array([[100, 200], [700, 800]]), make_ideal_windows(ACTIVITY)
    )
    assert votes.subsegment.tolist() == [0, 1, 1]
    assert votes.window.tolist() == [0, 0, 1]
    # The third speaker of the first window is the second of the next.
    np.testing.assert_allclose(votes.seconds, [[1, 0, 0], [0, 0, 1], [0, 1, 0]], atol=0.01)
