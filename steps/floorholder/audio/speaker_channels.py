"""The channel that carries each speaker, in a recording whose channels are people."""

import numpy as np

from floorholder.audio.channel_gain import LIVE_RANGE_DB
from floorholder.common.arrays import Bools, Floats, Ints

TIE_DB = 1.0
"""Of channels whose scores are this close, such as those of one stereo track, the first wins."""


def find_speaker_channels(activity: Bools, levels: Floats) -> Ints:
    """Each speaker's channel, counted from 1: [T, P], [T, C] dB -> [P]; empty without `levels`.

    score[p, c] = L[p, c] - (peak[c] + mean_q L[q, c]) / 2, where L is the mean level of a speaker's
    non-overlapped speech. The peak cancels the channel's gain. The mean over speakers ranks a
    personal microphone above a room microphone, which is equally loud for everyone.
    """
    if not (len(levels) and activity.shape[1]):
        return np.zeros(0, np.intp)
    speaker_levels = compute_speaker_levels(activity, levels)
    floor, peak = np.percentile(levels, [5, 99.5], axis=0)
    scores = speaker_levels - (peak + speaker_levels.mean(axis=0)) / 2
    scores[:, peak - floor <= LIVE_RANGE_DB] = -np.inf  # unused inputs
    return np.asarray((scores >= scores.max(axis=1, keepdims=True) - TIE_DB).argmax(axis=1) + 1)


def compute_speaker_levels(activity: Bools, levels: Floats) -> Floats:
    """[P, C] mean dB in each speaker's non-overlapped frames, or else in all of their frames."""
    frame_count = min(len(activity), len(levels))
    activity, levels = activity[:frame_count], levels[:frame_count]
    is_single = activity.sum(axis=1) == 1
    masks = (mask & is_single if (mask & is_single).any() else mask for mask in activity.T)
    return np.array([levels[mask].sum(axis=0, dtype=float) / max(mask.sum(), 1) for mask in masks])
