"""N-grams over the R roles of successive turns (equation 1 of the second paper)."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from floorholder.common.arrays import Floats, Ints

MAX_ORDER = 3

NGram = Sequence[Floats]
"""Probabilities of every order up to the model's: p(c) [R], p(c|b) [R, R], p(c|a,b) [R, R, R]."""


def extract_ngrams(sequence: Ints, order: int) -> Ints:
    """Every run of `order` consecutive turns: [N] -> [N - order + 1, order]."""
    if len(sequence) < order:
        return np.zeros((0, order), sequence.dtype)
    return sliding_window_view(sequence, order)


def train_ngram(sequences: Sequence[Ints], num_roles: int, order: int = MAX_ORDER) -> NGram:
    """Witten-Bell interpolation: p(c|h) = (n(h, c) + t(h) p(c|shorter h)) / (n(h) + t(h)).

    n is a count in `sequences`, and t(h) the number of distinct roles that follow the history h.
    """
    tables: list[Floats] = []
    probabilities: Floats = np.full(num_roles, 1 / num_roles)
    for length in range(1, order + 1):
        counts = np.zeros((num_roles,) * length)
        for sequence in sequences:
            np.add.at(counts, tuple(extract_ngrams(sequence, length).T), 1)
        type_counts = np.maximum(np.count_nonzero(counts, axis=-1, keepdims=True), 1)
        history_counts = counts.sum(axis=-1, keepdims=True)
        probabilities = (counts + type_counts * probabilities) / (history_counts + type_counts)
        tables.append(probabilities)
    return tables


def log_probability(ngram: NGram, sequence: Ints) -> float:
    """Equation 1. The first turns, whose history is short, take the lower orders."""
    initial = [table[tuple(sequence[: table.ndim])] for table in ngram[:-1][: len(sequence)]]
    remaining = ngram[-1][tuple(extract_ngrams(sequence, len(ngram)).T)]
    return float(np.log(initial).sum() + np.log(remaining).sum())


def compute_perplexity(ngram: NGram, sequences: Iterable[Ints]) -> float:
    """Per turn, over all the sequences together."""
    totals = np.sum([(log_probability(ngram, roles), len(roles)) for roles in sequences], axis=0)
    return float(np.exp(-totals[0] / totals[1]))
