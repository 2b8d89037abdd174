"""Short recordings made from the subsegments of a long one, so that training covers all lengths."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from floorholder.clustering.subsegments import Subsegments, Votes
from floorholder.clustering.vectors import Vectors
from floorholder.clustering.ward import renumber_labels
from floorholder.common.arrays import Floats, Ints

MIN_SUBSEGMENTS, MAX_SUBSEGMENTS = 10, 700
"""Of an excerpt. Its length is log-uniform between them."""
MAX_EXCERPTS = 8
"""A recording of N subsegments gives sqrt(N) / 4 excerpts, up to this."""
SPLICE_COUNT, MIN_SPLICE_SOURCE_SPEAKERS, MAX_SPLICE_SPEAKERS = 5, 5, 9
SPLICE_TURN_SUBSEGMENTS = 3, 15
"""The range of a spliced turn's length, which is log-uniform."""
SPLICE_GAP_FRAMES = 30


class LabeledSubsegments(NamedTuple):
    subsegments: Subsegments
    reference_seconds: Floats
    """[N, P] the seconds of each subsegment in which each reference speaker talks."""


def sample_excerpts(rng: np.random.Generator, speakers: Ints) -> Iterator[Ints]:
    """Indices of consecutive subsegments, mostly around a change among the `speakers` [N]."""
    count, changes = len(speakers), np.flatnonzero(np.diff(speakers))
    max_length = min(0.7 * count, MAX_SUBSEGMENTS)
    if max_length < MIN_SUBSEGMENTS:
        return
    for _ in range(min(int(count**0.5 / 4), MAX_EXCERPTS)):
        length = _sample_log_uniform(rng, MIN_SUBSEGMENTS, max_length)
        center = rng.choice(changes) if len(changes) and rng.random() < 0.7 else rng.integers(count)
        yield np.arange(length) + np.clip(center - rng.integers(length), 0, count - length)


def sample_splices(rng: np.random.Generator, speakers: Ints) -> Iterator[Ints]:
    """Indices that splice short turns of several of the `speakers` [N], as in a broadcast clip."""
    labels = np.unique(speakers)
    for _ in range(SPLICE_COUNT if len(labels) >= MIN_SPLICE_SOURCE_SPEAKERS else 0):
        selected_speakers = rng.permutation(labels)[: rng.integers(2, MAX_SPLICE_SPEAKERS + 1)]
        is_unused, turns = np.ones(len(speakers), bool), []
        for speaker in rng.permutation(
            [*selected_speakers, *rng.choice(selected_speakers, rng.integers(8))]
        ):
            first = rng.choice(np.flatnonzero(speakers == speaker))
            turn = slice(first, first + _sample_log_uniform(rng, *SPLICE_TURN_SUBSEGMENTS))
            turns.append(first + np.flatnonzero(is_unused[turn] & (speakers[turn] == speaker)))
            is_unused[turns[-1]] = False
        yield np.concatenate(turns)


def select_subsegments(
    recording: LabeledSubsegments, cepstral_moments: Floats, indices: Ints
) -> LabeledSubsegments:
    """The recording that consists of those subsegments, in that order.

    `cepstral_moments` [N, 2, 20] are those of `pool_cepstra` for the whole recording.
    """
    (frames, vectors, votes), reference_seconds = recording
    frames = frames[indices]
    is_consecutive = np.diff(indices, prepend=indices[0]) == 1
    gaps = np.where(is_consecutive, frames[:, 0] - np.roll(frames[:, 1], 1), SPLICE_GAP_FRAMES)
    lengths = frames[:, 1] - frames[:, 0]
    ends = np.cumsum(gaps + lengths)
    frames = np.column_stack([ends - lengths, ends])

    new_indices = np.full(len(reference_seconds), -1)
    new_indices[indices] = np.arange(len(indices))
    # Each spliced turn gets windows of its own, as no window of the segmenter held two of them.
    turn_numbers = np.cumsum(~is_consecutive)
    rows = np.flatnonzero(new_indices[votes.subsegment] >= 0)
    voters = new_indices[votes.subsegment[rows]]
    windows = renumber_labels(turn_numbers[voters] * (votes.window.max() + 1) + votes.window[rows])
    order = np.lexsort((voters, windows))
    selected = Subsegments(
        frames,
        Vectors.from_pooled(
            frames,
            vectors.embeddings[indices],
            cepstral_moments[indices],
            vectors.microphones[indices],
        ),
        Votes(voters[order], windows[order], votes.seconds[rows[order]]),
    )
    return LabeledSubsegments(selected, reference_seconds[indices])


def _sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))
