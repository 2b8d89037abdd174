"""Embeddings of short spans of speech, by which finished turns are compared without features."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from floorholder.common.arrays import FRAME_RATE, STRIDE, Bools, Floats, find_runs, normalize_l2
from floorholder.turns import Turn

MAX_SPAN_FRAMES = 2 * FRAME_RATE


def pool_span_embeddings(activity: Bools, embeddings: Floats) -> Floats:
    """Cut single-speaker speech into spans, and sum each one's embeddings.

    [T, P] and [T / 8, D] -> [K, 2 + D]: start and end in seconds, and a unit vector.
    """
    if not len(embeddings):
        return np.zeros((0, 2), np.float32)
    is_single = activity.sum(axis=1) == 1
    spans = sorted(
        span
        for column in activity.T
        for start, end in (find_runs(column & is_single) // STRIDE).tolist()
        if start < end
        for count in [-((start - end) * STRIDE // MAX_SPAN_FRAMES)]
        for span in pairwise(np.linspace(start, end, count + 1, dtype=int).tolist())
    )
    pooled = np.zeros((len(spans), 2 + embeddings.shape[1]), np.float32)
    for row, (start, end) in zip(pooled, spans, strict=True):
        row[:2] = start * STRIDE / FRAME_RATE, end * STRIDE / FRAME_RATE
        row[2:] = normalize_l2(embeddings[start:end].sum(axis=0, dtype=np.float32))
    return pooled


def sum_turn_embeddings(turns: Sequence[Turn], span_embeddings: Floats) -> tuple[Floats, Floats]:
    """Each turn's sum of span embeddings, weighted by shared seconds, [N, D]; and those, [N]."""
    starts, ends, vectors = span_embeddings[:, 0], span_embeddings[:, 1], span_embeddings[:, 2:]
    sums = np.zeros((len(turns), vectors.shape[1]), np.float32)
    seconds = np.zeros(len(turns), np.float32)
    for index, turn in enumerate(turns):
        rows = slice(np.searchsorted(ends, turn.start), np.searchsorted(starts, turn.end))
        weights = np.minimum(ends[rows], turn.end) - np.maximum(starts[rows], turn.start)
        sums[index], seconds[index] = weights @ vectors[rows], weights.sum()
    return sums, seconds
