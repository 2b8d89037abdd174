"""Viterbi decoding of single speakers, with a minimum duration and a trigram over turns.

Speakers fall into C classes, and a state is a speaker with the class of the previous turn, so a
step costs P * (P + C * C) operations where a trigram over speakers would cost P ** 3.
"""

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints
from floorholder.common.jit import jit_compile

STEP_FRAMES = 10
_SELF_LOOP = -1
"""The backpointer of a state that was not entered at that step."""


def compute_step_starts(boundaries: Bools) -> Ints:
    """First frames of the steps to decode in: every 100 ms, and at each boundary. [T] -> [N]."""
    return np.flatnonzero(boundaries | (np.arange(len(boundaries)) % STEP_FRAMES == 0))


def decode_best_speakers(
    scores: Floats,
    classes: Ints | None = None,
    prior: Floats | None = None,
    penalty: Floats | float = 0.0,
    min_steps: int = 1,
) -> Ints:
    """The speaker of each step that maximises log p(X|S) + log p(S): [N, P] -> [N].

    A change of speaker at step n adds `prior` [C, C, C], indexed by the `classes` [P] of the last
    two turns and the new one, less `penalty` (a number, or [N]). The class before the first turn
    is free. Every turn lasts `min_steps` or more, if there are so many.
    """
    num_steps, num_speakers = scores.shape
    if classes is None or prior is None:
        classes, prior = np.zeros(num_speakers, np.int64), np.zeros((1, 1, 1))
    path = np.zeros(num_steps, np.int64)
    if not num_steps:
        return path
    cumulative = np.zeros((num_steps + 1, num_speakers))
    np.cumsum(scores, axis=0, dtype=np.float64, out=cumulative[1:])
    state_shape = (num_speakers, len(prior))
    min_steps = min(min_steps, num_steps)
    best = np.full(state_shape, -np.inf)
    backpointers = np.full((num_steps + 1, *state_shape), _SELF_LOOP, np.int16)
    _run_forward(
        cumulative,
        classes.astype(np.int64),
        np.array(prior, np.float64, order="C"),
        np.full(num_steps, penalty, np.float64),
        np.zeros((min_steps, *state_shape)),
        np.zeros((min_steps, *state_shape), np.int16),
        best,
        backpointers,
    )
    state = int(np.argmax(best + cumulative[-1, :, None]))
    _backtrack_path(backpointers.reshape(num_steps + 1, -1), state, len(prior), min_steps, path)
    return path


@jit_compile()
def _run_forward(
    cumulative: Floats,
    classes: Ints,
    prior: Floats,
    penalty: Floats,
    pending: Floats,
    pending_source: Ints,
    best: Floats,
    backpointers: Ints,
) -> None:
    """Fill `best` and `backpointers`. `pending` is a ring buffer of turns under `min_steps` long.

    A state's value excludes its speaker's cumulative score, so a self-loop needs no update.
    """
    min_steps, num_speakers, num_classes = pending.shape
    for step in range(1, len(cumulative)):
        slot = step % min_steps
        for speaker in range(num_speakers):
            for history in range(num_classes):
                if step >= min_steps and pending[slot, speaker, history] > best[speaker, history]:
                    best[speaker, history] = pending[slot, speaker, history]
                    backpointers[step, speaker, history] = pending_source[slot, speaker, history]
                pending[slot, speaker, history] = -np.inf
        if step == len(penalty):
            break
        for previous in range(num_speakers):
            previous_class = classes[previous]
            for new_class in range(num_classes):
                exit_score, source = -np.inf, 0
                for history in range(num_classes):
                    value = best[previous, history] + prior[history, previous_class, new_class]
                    if value > exit_score:
                        exit_score, source = value, history
                exit_score += cumulative[step, previous] - penalty[step]
                for new in range(num_speakers):
                    if classes[new] == new_class and new != previous:
                        value = exit_score - cumulative[step, new]
                        if value > pending[slot, new, previous_class]:
                            pending[slot, new, previous_class] = value
                            pending_source[slot, new, previous_class] = (
                                previous * num_classes + source
                            )


@jit_compile()
def _backtrack_path(
    backpointers: Ints, state: int, num_classes: int, min_steps: int, path: Ints
) -> None:
    step = len(path)
    while step > 0:
        source = backpointers[step, state]
        for _ in range(1 if source == _SELF_LOOP else min_steps):
            step -= 1
            path[step] = state // num_classes
        if source != _SELF_LOOP:
            state = source
