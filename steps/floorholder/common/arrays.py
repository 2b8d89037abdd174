"""Array types, and the frame grid that all stages share.

Shapes in docstrings use T for frames, P for speakers and D for feature dimensions.
Frame t covers the seconds from t / FRAME_RATE to (t + 1) / FRAME_RATE.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

SAMPLE_RATE = 16000
FRAME_RATE = 100
FRAME_SHIFT = SAMPLE_RATE // FRAME_RATE
MAX_SIMULTANEOUS = 4
STRIDE = 8
"""Frames in a step, for each of which there is one embedding."""
MEL_BINS = 64
"""The embedding network's input dimension."""


def find_runs(mask: Bools) -> Ints:
    """The [start, end) of each run of true values: [T] -> [runs, 2]."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def log_softmax(scores: Floats) -> Floats:
    """Normalize log scores over the last axis."""
    shifted = scores - scores.max(axis=-1, keepdims=True)
    normalized: Floats = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return normalized


def normalize_l2(vectors: Floats) -> Floats:
    """Scale the last axis to length 1. Zero stays zero."""
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
    return scaled


def split_into_blocks(rows: Floats, size: int) -> Floats:
    """[N, D] -> [ceil(N / size), size, D], padded with zeros."""
    padded = np.pad(rows, ((0, -len(rows) % size), (0, 0)))
    return padded.reshape(len(padded) // size, size, rows.shape[1])


def count_frames(num_samples: int) -> int:
    return (num_samples + FRAME_SHIFT // 2) // FRAME_SHIFT
