"""The speaker counter: a linear-chain CRF over 0 to 4 speakers (equations 6 and 7)."""

from dataclasses import dataclass

import numpy as np

from floorholder.common.arrays import Floats
from floorholder.counting.forward_backward import compute_log_marginals


@dataclass(frozen=True)
class Crf:
    """A frame's log potentials are (inputs - mean) / scale @ weights + bias."""

    mean: Floats
    """[D]"""
    scale: Floats
    """[D]"""
    weights: Floats
    """[D, 5]"""
    bias: Floats
    """[5]"""
    transitions: Floats
    """[5, 5] log potentials, from the row's count to the column's."""


def compute_count_log_marginals(model: Crf, inputs: Floats) -> Floats:
    """log p(n_t | A_1..T): [T, D] -> [T, 5]."""
    weights = model.weights / model.scale[:, None]
    bias = model.bias - model.mean @ weights
    potentials = inputs @ weights.astype(np.float32) + bias.astype(np.float32)
    if not np.isfinite(potentials).all():
        raise ValueError("the counter's inputs must be finite")
    return compute_log_marginals(potentials, model.transitions)
