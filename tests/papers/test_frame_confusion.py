import numpy as np

from libs.papers.frame_confusion import (
    align_speakers,
    compute_speaker_confusion,
    count_overlap_frames,
)


def parse_activity(frames):
    return np.array([[name in active for name in "abc"] for active in frames.split()])


def test_a_missing_speaker_leaves_an_empty_column():
    hypothesis = parse_activity("a a a b")[:, :2] * 0.5
    np.testing.assert_array_equal(
        align_speakers(parse_activity("c c b a"), hypothesis), parse_activity("c c c a") * 0.5
    )


def test_speaker_confusion_skips_overlap_and_takes_the_strongest():
    matrix = compute_speaker_confusion(
        parse_activity("- - a a b ab"), parse_activity("- c a ab - a") * [0.6, 0.9, 1]
    )
    assert np.argwhere(matrix).tolist() == [[0, 0], [0, 3], [1, 1], [1, 2], [2, 0]]
    assert matrix.sum() == 5


def test_overlap_is_scored_by_count_and_by_speaker_set():
    tallies = count_overlap_frames(
        parse_activity("a ab ab ab abc"), parse_activity("ab ab ac a ab")
    )
    assert tallies.tolist() == [[3, 2, 1], [1, 0, 0], [0, 0, 0]]
