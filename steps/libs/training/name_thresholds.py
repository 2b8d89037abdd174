"""Fitting the thresholds of `--voices` and `--link` on labelled corpora."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

import numpy as np

from floorholder.naming.thresholds import Thresholds
from libs.training.identification_trials import Trials, count_links, count_names

CANDIDATES = [step / 100 for step in range(40, 91)]
MAX_FALSE_NAME_RATE = 0.02
"""Of all speakers, strangers included, when half of the people are enrolled."""
MAX_FALSE_LINK_RATE = 0.0025


def fit_thresholds(corpora: Sequence[Trials]) -> Thresholds:
    """The lowest at which the mean error rate of the corpora is within the limits, by bisection."""

    def meets_name_limit(threshold: float) -> bool:
        counts = [count_names(trials, [threshold], 0.5)[0] for trials in corpora]
        rates = [(c["wrong"] + c["named"]) / max(c["enrolled"] + c["strangers"], 1) for c in counts]
        return bool(np.mean(rates) <= MAX_FALSE_NAME_RATE)

    def meets_link_limit(threshold: float) -> bool:
        counts = [count_links(trials, threshold) for trials in corpora]
        rates = [count["false links"] / max(count["speakers"], 1) for count in counts]
        return bool(np.mean(rates) <= MAX_FALSE_LINK_RATE)

    name, link = (
        CANDIDATES[bisect_left(CANDIDATES, True, hi=len(CANDIDATES) - 1, key=meets_limit)]
        for meets_limit in (meets_name_limit, meets_link_limit)
    )
    return Thresholds(name, link)


def evaluate_thresholds(trials: Trials, thresholds: Thresholds) -> Counter[str]:
    """The counts of `count_names`, with half of the people enrolled, and of `count_links`."""
    return count_names(trials, [thresholds.name], 0.5)[0] + count_links(trials, thresholds.link)


def cross_validate(corpora: Sequence[Trials]) -> list[Counter[str]]:
    """Each corpus's counts, summed over two folds of its people, at the other folds' thresholds."""
    folds = [
        [trials.select_people(sorted(set(trials.identities))[fold::2]) for trials in corpora]
        for fold in range(2)
    ]
    totals = [Counter[str]() for _ in corpora]
    for training, validation in zip(folds, folds[::-1], strict=True):
        thresholds = fit_thresholds(training)
        for total, trials in zip(totals, validation, strict=True):
            total.update(evaluate_thresholds(trials, thresholds))
    return totals
