"""Decode the floor holder again, maximising log p(X|S) + scale * log p(roles of S)."""

from typing import NamedTuple

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints
from floorholder.hmm.viterbi import compute_step_starts, decode_best_speakers
from floorholder.roles.model import RoleModel, compute_change_log_probabilities
from floorholder.turns import NO_SPEAKER, find_floor_holder

_LOG_ZERO = -1e6


class Changes(NamedTuple):
    """The frames in which one speaker replaces another, each [K]."""

    frames: Ints
    old: Ints
    new: Ints


def realign_floor(activity: Bools, scores: Floats, model: RoleModel, mapping: Ints) -> Changes:
    """The frames where `scores` [T, P] and the prior give the floor to an inactive speaker.

    Only the floor holder is replaced, so the other speakers and their number stay. No speaker
    loses all frames.
    """
    holder = find_floor_holder(activity)
    boundaries = np.zeros(len(activity), bool)
    boundaries[1 + np.flatnonzero(activity[1:] != activity[:-1]) // activity.shape[1]] = True
    starts = compute_step_starts(boundaries)
    lengths = np.diff(starts, append=len(holder))
    is_speech = holder[starts] != NO_SPEAKER
    emissions = np.add.reduceat(scores, starts)[is_speech]
    after_pause = np.r_[True, ~is_speech[:-1]][is_speech]
    starts, lengths = starts[is_speech], lengths[is_speech]
    active, pinned, old = activity[starts], np.zeros(len(starts), bool), holder[starts]
    steps = np.arange(len(starts))

    # Passing the floor to an active speaker leaves the frame's activity unchanged.
    emissions = np.where(active, 0, emissions - emissions[steps, old, None])
    prior = model.scale * compute_change_log_probabilities(model, mapping)
    # After a pause a turn begins whoever speaks, so none is inserted.
    penalty = np.where(after_pause, 0, model.penalty)
    while True:
        emissions[pinned[:, None] & ~active] = _LOG_ZERO
        new = decode_best_speakers(emissions, mapping, prior, penalty)
        changed = ~active[steps, new]
        remaining = active.sum(axis=0)
        np.subtract.at(remaining, old[changed], 1)
        np.add.at(remaining, new[changed], 1)
        is_lost = active[:, remaining == 0].any(axis=1)
        if not (is_lost & ~pinned).any():
            break
        pinned |= is_lost

    step = np.repeat(steps[changed], lengths[changed])
    offsets = np.arange(len(step)) - np.searchsorted(step, step)
    return Changes(starts[step] + offsets, old[step], new[step])
