"""The equal error rate of speaker verification."""

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints


def score_pairs(vectors: Floats, speakers: Ints) -> tuple[Floats, Bools]:
    """For each pair of unit `vectors` [N, D]: the cosine, and whether their `speakers` match."""
    first, second = np.triu_indices(len(vectors), 1)
    return (vectors @ vectors.T)[first, second], speakers[first] == speakers[second]


def compute_equal_error_rate(scores: Floats, is_target: Bools) -> float:
    """In percent, from the `scores` [N] of target and non-target trials."""
    targets = is_target[np.argsort(scores)]
    miss_rates = np.cumsum(targets) / targets.sum()
    false_alarm_rates = 1 - np.cumsum(~targets) / (~targets).sum()
    return float(100 * np.maximum(miss_rates, false_alarm_rates).min())
