"""Forward-backward over a chain of speaker counts, shared by the CRF and the HMM."""

from functools import cache

import numpy as np

from floorholder.common.arrays import MAX_SIMULTANEOUS, Floats
from floorholder.common.jit import jit_compile

CLASS_COUNT = MAX_SIMULTANEOUS + 1
_MIN_LOG_PROBABILITY = -60.0


def compute_log_marginals(potentials: Floats, transitions: Floats) -> Floats:
    """log p(n_t | all frames), [T, 5], from log potentials [T, 5] and transitions [from, to]."""
    table = np.array(potentials.T, dtype=np.float32, order="C")
    table -= table.max(axis=0)
    table = np.ascontiguousarray(
        np.exp(np.maximum(table, _MIN_LOG_PROBABILITY, out=table), out=table).T
    )
    transition_weights = np.exp(
        np.maximum(transitions - transitions.max(), _MIN_LOG_PROBABILITY), dtype=np.float64
    )
    _run_recursions(table, transition_weights)
    log_marginals: Floats = np.log(
        np.maximum(table, np.float32(np.exp(_MIN_LOG_PROBABILITY)), out=table), out=table
    )
    return log_marginals


@jit_compile(error_model="numpy")
def _run_recursions(table: Floats, transition_weights: Floats) -> None:
    """Convert `table` in place from potentials to filtered, then to smoothed probabilities."""
    buffer = np.empty(CLASS_COUNT)
    for t in range(len(table)):
        total = 0.0
        for j in range(CLASS_COUNT):
            predicted = 0.0
            for i in range(CLASS_COUNT):
                predicted += table[t - 1, i] * transition_weights[i, j] if t else 1.0
            buffer[j] = predicted * table[t, j]
            total += buffer[j]
        for j in range(CLASS_COUNT):
            table[t, j] = buffer[j] / total
    for t in range(len(table) - 2, -1, -1):
        total = 0.0
        for j in range(CLASS_COUNT):
            predicted = 0.0
            for i in range(CLASS_COUNT):
                predicted += table[t, i] * transition_weights[i, j]
            buffer[j] = table[t + 1, j] / predicted
            total += table[t + 1, j]
        for i in range(CLASS_COUNT):
            backward_sum = 0.0
            for j in range(CLASS_COUNT):
                backward_sum += transition_weights[i, j] * buffer[j]
            table[t, i] *= backward_sum / total


@cache
def start_numba() -> None:
    """Load numba and the first kernel ahead of stage 3."""
    compute_log_marginals(
        np.zeros((1, CLASS_COUNT), np.float32), np.zeros((CLASS_COUNT, CLASS_COUNT))
    )
