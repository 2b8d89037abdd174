"""Subsegments: short single-speaker segments, the units of clustering."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from floorholder.clustering.vectors import Vectors
from floorholder.common.arrays import FRAME_RATE, STRIDE, Bools, Floats, Ints, find_runs
from floorholder.segmentation.windows import Windows
from floorholder.turns import Turn, speakers_of, turns_to_activity

MAX_SUBSEGMENT_FRAMES, MIN_SUBSEGMENT_FRAMES = 150, 24
_MIN_WINDOW_WEIGHT = 0.1


class Votes(NamedTuple):
    """One row for each subsegment and each window that contains it."""

    subsegment: Ints
    window: Ints
    seconds: Floats
    """[V, 3] how much of the subsegment the window gives to each local speaker."""


class Subsegments(NamedTuple):
    """One row for each subsegment, in order of time."""

    frames: Ints
    """[N, 2] the first and the end frame, of 10 ms."""
    vectors: Vectors
    votes: Votes

    @property
    def embeddings(self) -> Floats:
        """[N, D] of unit length."""
        return self.vectors.embeddings


class Clustering(Protocol):
    """What `floorholder.diarize` takes as `clustering=`. EM refines the clusters that it gives."""

    def __call__(self, subsegments: Subsegments, min_speakers: int, max_speakers: int) -> Ints:
        """The cluster label of each subsegment, [N]. EM assigns those with a negative label."""


def cut_subsegments(single_speaker_mask: Bools, windows: Windows, min_count: int = 1) -> Ints:
    """[N, 2] first and end frames. Cuts fall at pauses, overlaps and changes of local speaker.

    The segmenter often merges similar speakers, so runs are also split at MAX_SUBSEGMENT_FRAMES.
    """
    is_continuous = single_speaker_mask.copy()
    for frames, classes in windows:
        top_speaker = classes[:, 1:4].argmax(axis=1)
        is_change = np.diff(top_speaker, prepend=top_speaker[:1]) != 0
        is_continuous[frames] &= ~is_change | (
            windows.compute_weights(frames) <= _MIN_WINDOW_WEIGHT
        )
    runs = find_runs(is_continuous)
    lengths = runs[:, 1] - runs[:, 0]
    if np.count_nonzero(lengths >= MIN_SUBSEGMENT_FRAMES) >= min_count:
        runs, lengths = (
            runs[lengths >= MIN_SUBSEGMENT_FRAMES],
            lengths[lengths >= MIN_SUBSEGMENT_FRAMES],
        )
    max_length = np.clip(lengths.sum() // min_count, STRIDE, MAX_SUBSEGMENT_FRAMES)
    subsegments = [
        bounds
        for (start, end), part_count in zip(runs, -(-lengths // max_length), strict=True)
        for bounds in pairwise(np.arange(part_count + 1) * (end - start) // part_count + start)
    ]
    return np.array(subsegments, np.int64).reshape(-1, 2)


def count_local_speaker_votes(subsegments: Ints, windows: Windows) -> Votes:
    """Each window votes on the subsegments [N, 2] whose midpoints it contains."""
    midpoints, subsegment, window, seconds = subsegments.sum(axis=1) // 2, [], [], []
    for window_index, (frames, classes) in enumerate(windows):
        for index in range(*np.searchsorted(midpoints, [frames.start, frames.stop])):
            start, end = subsegments[index] - frames.start
            subsegment.append(index)
            window.append(window_index)
            seconds.append(classes[max(start, 0) : end, 1:4].sum(axis=0) / FRAME_RATE)
    return Votes(np.array(subsegment), np.array(window), np.array(seconds))


def make_oracle_clustering(turns: Sequence[Turn]) -> Clustering:
    """A clustering that labels each subsegment with its majority speaker in `turns`."""

    def assign_clusters(subsegments: Subsegments, min_speakers: int, max_speakers: int) -> Ints:
        activity = turns_to_activity(turns, speakers_of(turns), int(subsegments.frames.max()))
        overlaps = np.array([[0, *activity[a:b].sum(axis=0)] for a, b in subsegments.frames])
        return np.asarray(overlaps.argmax(axis=1) - 1)

    return assign_clusters
