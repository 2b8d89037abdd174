"""The probabilities that a recording has fewer speakers than were found, as many, and more."""

import numpy as np

from floorholder.back_end.parameters import BackEnd
from floorholder.clustering.ahc import Agglomeration, list_candidates
from floorholder.clustering.pair_features import ClusterStatistics
from floorholder.clustering.subsegments import Subsegments
from floorholder.clustering.ward import cluster_by_ward
from floorholder.common.arrays import Floats, Ints, log_softmax

MAX_LOG_ODDS = 8.0


def compute_count_features(subsegments: Subsegments, labels: Ints, ahc: Agglomeration) -> Floats:
    """[5] from each subsegment's speaker, [N].

    The maximum log odds that two speakers are one; the minimum that the two halves of a speaker
    are one; 1 / sqrt(1 + the minimum seconds of a speaker), or 0 for a single speaker; whether the
    count is 1; and 1 / count.
    """
    clusters, vectors = ClusterStatistics.from_labels(subsegments, labels), subsegments.vectors
    count, halves, split_speakers = len(clusters), labels.copy(), list[int]()
    for speaker in range(count):
        members = np.flatnonzero(labels == speaker)
        if len(members) > 1:
            is_second = (
                cluster_by_ward(vectors.normalized[members], vectors.weights[members], 2) > 0
            )
            halves[members[is_second]] = count + len(split_speakers)
            split_speakers.append(speaker)
    split = ClusterStatistics.from_labels(subsegments, halves)
    pairs = np.array([split_speakers, range(count, len(split))], int)
    pairs = np.take_along_axis(pairs, np.argsort(split.seconds[pairs], axis=0), axis=0)
    log_odds = (
        ahc.compute_log_odds(clusters, *list_candidates(clusters)).max(initial=-MAX_LOG_ODDS),
        ahc.compute_log_odds(split, *pairs).min(initial=MAX_LOG_ODDS),
    )
    inverse_root_seconds = (count > 1) / np.sqrt(1 + clusters.seconds.min())
    clipped = np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)
    return np.array([*clipped, inverse_root_seconds, count == 1, 1 / count], np.float32)


def compute_count_probabilities(
    features: Floats, back_end: BackEnd, allowed: tuple[bool, bool]
) -> Floats:
    """[3] of fewer speakers, as many, and more. `allowed` masks the first and the last."""
    log_odds = np.array([back_end.fewer(features), 0, back_end.more(features)], np.float32)
    return np.exp(log_softmax(np.where([allowed[0], True, allowed[1]], log_odds, -np.inf)))
