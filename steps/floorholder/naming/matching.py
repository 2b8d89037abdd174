"""The scores between voiceprints, and the assignment of enrolled names to speakers."""

import numpy as np

from floorholder.common.arrays import Floats

REFERENCE_SECONDS = 10.0
"""A score is the cosine that two voiceprints would have if each came from this much speech."""
NOISE_SECONDS = 1.0
"""The duration at which a voiceprint's noise has as much energy as its signal."""
MIN_SECONDS = 3.0
"""Shorter speech gets no further gain, which would mostly amplify its noise."""
RUNNER_UP_WEIGHT, RUNNER_UP_FLOOR = 0.3, -0.15
"""margin -= RUNNER_UP_WEIGHT * max(the runner-up's margin - RUNNER_UP_FLOOR, 0)."""


def compute_duration_gain(seconds: Floats) -> Floats:
    """sqrt((1 + NOISE_SECONDS / seconds) / (1 + NOISE_SECONDS / REFERENCE_SECONDS)).

    The factor on the cosines of a voiceprint that came from `seconds` of speech.
    """
    energy = 1 + NOISE_SECONDS / np.maximum(seconds, MIN_SECONDS)
    return np.asarray(np.sqrt(energy / (1 + NOISE_SECONDS / REFERENCE_SECONDS)))


def penalize_ambiguity(margins: Floats) -> Floats:
    """Lower each of `margins` [P, K] where another name fits the same speaker nearly as well.

    A name that fits another speaker better, with a margin of 0 or more, does not compete.
    """
    best_margins = margins.max(axis=0, initial=-np.inf)
    competitors = np.where((best_margins >= 0) & (margins < best_margins), -np.inf, margins)
    padded = np.hstack([competitors, np.full((len(competitors), 2), RUNNER_UP_FLOOR)])
    second, first = np.sort(padded, axis=1)[:, -2:].T[:, :, None]
    runner_up = np.where(competitors == first, second, first)
    return np.asarray(margins - RUNNER_UP_WEIGHT * (runner_up - RUNNER_UP_FLOOR))


def match_voices(margins: Floats) -> dict[int, int]:
    """Pair speakers with names one to one, by `margins` [P, K] of their scores over the threshold.

    Greedy, since maximizing the total could trade one certain pair for two uncertain ones.
    """
    if not (margins >= 0).any():
        return {}
    margins = penalize_ambiguity(margins)
    rows, columns = np.nonzero(margins >= 0)
    order = np.argsort(-margins[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs
