"""Enforcement of `min_speakers`, since EM may leave a speaker without a frame."""

from itertools import pairwise

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints, find_runs

MIN_SEGMENT_FRAMES, MAX_SEGMENT_FRAMES = 10, 100
"""The bounds on the segment length for a missing speaker: speech / (2 * min_speakers)."""


def compute_single_speaker_mask(activity: Bools) -> Bools:
    """Where each speaker is the only one: [T, P] -> [T, P]."""
    single: Bools = activity & (activity.sum(axis=1, keepdims=True) == 1)
    return single


def assign_missing_speakers(activity: Bools, scores: Floats, min_speakers: int) -> Bools:
    """Change `activity` [T, P] so that `min_speakers` speakers have single-speaker frames.

    A missing speaker gets the segment in which its mean of `scores` [T, P] is closest to the best.
    With too little speech, the result has fewer speakers.
    """
    activity, single = activity.copy(), compute_single_speaker_mask(activity)
    frame_counts = single.sum(axis=0)
    is_speech = activity.any(axis=1)
    if np.count_nonzero(frame_counts) >= min_speakers or not is_speech.any():
        return activity
    length = is_speech.sum() // (2 * min_speakers)
    segments = _split_runs(is_speech, int(np.clip(length, MIN_SEGMENT_FRAMES, MAX_SEGMENT_FRAMES)))
    mean_scores = np.array([scores[start:end].mean(axis=0) for start, end in segments])
    mean_scores -= mean_scores.max(axis=1, keepdims=True)
    too_short = segments[:, 1] - segments[:, 0] < MIN_SEGMENT_FRAMES // 2
    for speaker in np.argsort(-activity.sum(axis=0), kind="stable"):
        if frame_counts[speaker] or np.count_nonzero(frame_counts) >= min_speakers:
            continue
        for start, end in segments[np.lexsort((-mean_scores[:, speaker], too_short))]:
            remaining_counts = frame_counts - single[start:end].sum(axis=0)
            if np.count_nonzero(remaining_counts) == np.count_nonzero(frame_counts):
                activity[start:end] = single[start:end] = np.arange(len(frame_counts)) == speaker
                frame_counts = remaining_counts + single[start:end].sum(axis=0)
                break
    return activity


def _split_runs(mask: Bools, max_length: int) -> Ints:
    """The runs of a mask, cut evenly into parts of at most `max_length` frames: [N, 2]."""
    parts = [
        bounds
        for start, end in find_runs(mask)
        for bounds in pairwise(
            np.linspace(start, end, 2 + (end - start - 1) // max_length, dtype=int)
        )
    ]
    return np.array(parts)
