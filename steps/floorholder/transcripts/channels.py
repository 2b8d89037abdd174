"""A transcript with several channels: which speakers each channel's words can belong to."""

from collections import defaultdict

import numpy as np

from floorholder.common.arrays import Bools, Ints
from floorholder.datatypes.words import Segment, normalize_spelling
from floorholder.transcripts.voice_activity import compute_word_mask, list_words

MIN_COPY_WORDS, MIN_COPY_PROPORTION = 10, 0.6
"""Two channels are copies if they share this many words, and this proportion of the longer's."""


def group_by_channel(segments: list[Segment]) -> list[list[Segment]]:
    groups = defaultdict(list)
    for segment in segments:
        groups[segment.channel].append(segment)
    return list(groups.values())


def remove_channel_copies(channels: list[list[Segment]]) -> list[list[Segment]]:
    """Services transcribe both channels of a stereo file, even if they are identical."""
    if len(channels) < 2:
        return channels
    retained: list[tuple[list[Segment], set[tuple[str, int]]]] = []
    for segments in channels:
        keys = {(normalize_spelling(w.text), round(w.start)) for w in list_words(segments)}
        if all(
            len(keys & other)
            < max(MIN_COPY_WORDS, MIN_COPY_PROPORTION * max(len(keys), len(other)))
            for _, other in retained
        ):
            retained.append((segments, keys))
    return [segments for segments, _ in retained]


def find_channel_speakers(channels: list[list[Segment]], activity: Bools) -> list[Ints]:
    """Each channel's columns of `activity` [T, P].

    A speaker belongs to the channel whose words cover most of their non-overlapped speech, so the
    transcript's channel numbers need not be the file's. A channel with no speaker gets them all.
    """
    all_speakers = np.arange(activity.shape[1])
    if len(channels) < 2:
        return [all_speakers] * len(channels)
    is_single = activity.sum(axis=1) == 1
    masks = (
        compute_word_mask((word[1:3] for word in list_words(segments)), len(activity))
        for segments in channels
    )
    coverage = np.array([activity[mask & is_single].sum(axis=0) for mask in masks])
    speakers = [np.flatnonzero(row == coverage.max(axis=0)) for row in coverage]
    return [columns if len(columns) else all_speakers for columns in speakers]
