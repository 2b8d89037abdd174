"""A log of AHC's last decisions, for diagnosing a recording's speaker count."""

from collections.abc import Sequence

import numpy as np

from floorholder.clustering.ahc import Round
from floorholder.clustering.subsegments import Subsegments
from floorholder.common.arrays import FRAME_RATE, Floats

COLUMNS = ("merged", "log_odds", "smaller_seconds", "smaller_time", "larger_seconds", "larger_time")
"""A cluster's time is the midpoint of the subsegment closest to its centroid."""
MAX_ROWS = 10
"""The limit on the rows of merged pairs, and on those of rejected pairs."""


def build_merge_log(subsegments: Subsegments, history: Sequence[Round]) -> Floats:
    """[rows, len(COLUMNS)]: the last merges in order, then the closest rejected pairs."""
    merges = [(ahc_round, pair) for ahc_round in history for pair in ahc_round.merged]
    decisions = merges[-MAX_ROWS:]
    for ahc_round in history[-1:]:
        closest_pairs = np.argsort(-ahc_round.log_odds, kind="stable")[:MAX_ROWS]
        decisions += [(ahc_round, pair) for pair in closest_pairs]
    rows, vectors = [], subsegments.vectors
    for ahc_round, pair in decisions:
        rows.append([pair in ahc_round.merged, ahc_round.log_odds[pair]])
        for cluster in ahc_round.smaller[pair], ahc_round.larger[pair]:
            members = np.flatnonzero(ahc_round.clusters.labels == cluster)
            scores = vectors.normalized[members] @ ahc_round.clusters.normalized[cluster]
            medoid = members[(scores * vectors.seconds[members]).argmax()]
            seconds = vectors.seconds[members].sum()
            rows[-1] += [seconds, subsegments.frames[medoid].mean() / FRAME_RATE]
    return np.array(rows, np.float32).reshape(-1, len(COLUMNS))
