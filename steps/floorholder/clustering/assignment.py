"""Assigning subsegments to clusters: the initial clusters, and the reassignment after merging."""

import numpy as np

from floorholder.clustering.pair_features import ClusterStatistics
from floorholder.clustering.subsegments import Subsegments
from floorholder.clustering.ward import cluster_by_ward, renumber_labels
from floorholder.common.arrays import FRAME_RATE, Bools, Floats, Ints, normalize_l2

SUBSEGMENTS_PER_CLUSTER, MAX_INITIAL_CLUSTERS = 3, 96
"""The back end needs a few seconds of speech in each cluster."""
CONTEXT_WEIGHT, CONTEXT_HALF_COUNT, CONTEXT_SECONDS, CONTEXT_SUBSEGMENTS = 0.7, 200, 3.0, 5
"""See `smooth_vectors`."""
LOCAL_SPEAKER_WEIGHT = 0.25
"""See `reassign_subsegments`."""
MIN_OWNERSHIP = 0.5
"""See `_find_spurious_clusters`."""


def initialize_clusters(subsegments: Subsegments, min_speakers: int) -> Ints:
    """Small clusters by Ward's method, each of which should hold one speaker: [N]."""
    vectors = subsegments.vectors
    distinct_count = int((vectors.weights / vectors.seconds).sum())
    count = max(distinct_count // SUBSEGMENTS_PER_CLUSTER, 4, 2 * min_speakers)
    count = min(count, MAX_INITIAL_CLUSTERS)
    labels = cluster_by_ward(smooth_vectors(subsegments), vectors.weights, count)
    return reassign_subsegments(subsegments, labels, min_speakers)


def smooth_vectors(subsegments: Subsegments) -> Floats:
    """Each normalised vector plus those of its neighbours in time: unit vectors [N, D].

        y_i = s_i x_i + CONTEXT_WEIGHT * N / (N + CONTEXT_HALF_COUNT) * sum_j a_ij s_j x_j
        a_ij = P(same local speaker) * exp(-gap_ij / CONTEXT_SECONDS)

    s is a subsegment's seconds, and j runs over CONTEXT_SUBSEGMENTS on each side. Without this, the
    clusters of a long recording follow the phones and mix the speakers. A short recording has too
    few subsegments to outvote the segmenter's errors, hence the dependence on N.
    """
    frames, vectors, votes = subsegments
    count, weighted = len(frames), vectors.normalized * vectors.seconds[:, None]
    proportions = votes.seconds / vectors.seconds[votes.subsegment, None]
    window_counts = np.bincount(votes.subsegment, minlength=count).clip(1)
    context = np.zeros_like(weighted)
    for offset in range(1, min(CONTEXT_SUBSEGMENTS + 1, count)):
        # Within a window, the votes are those of consecutive subsegments.
        agreement = np.einsum("vl,vl->v", proportions[:-offset], proportions[offset:])
        agreement *= votes.window[:-offset] == votes.window[offset:]
        same_speaker = np.bincount(votes.subsegment[:-offset], agreement, count)[:-offset]
        gaps = (frames[offset:, 0] - frames[:-offset, 1]) / FRAME_RATE
        affinities = (same_speaker * np.exp(-gaps / CONTEXT_SECONDS)).astype(np.float32)[:, None]
        context[:-offset] += affinities * weighted[offset:]
        context[offset:] += affinities * weighted[:-offset]
    scales = CONTEXT_WEIGHT * count / (count + CONTEXT_HALF_COUNT) / window_counts
    return normalize_l2(weighted + scales[:, None].astype(np.float32) * context)


def reassign_subsegments(
    subsegments: Subsegments, labels: Ints, min_speakers: int, drop_spurious: bool = False
) -> Ints:
    """Move each subsegment to the cluster k with the highest score.

        score_k = cosine_k + LOCAL_SPEAKER_WEIGHT * c_k / ((sum_j c_j + 2) * sqrt(seconds))

    c_k is cluster k's seconds in the subsegment's local speakers. 90% of a subsegment is held out
    of its own cluster. Returns `labels` unchanged if fewer than `min_speakers` would remain.
    """
    clusters, votes = ClusterStatistics.from_labels(subsegments, labels), subsegments.votes
    vectors, seconds = subsegments.vectors.normalized, subsegments.vectors.seconds
    scores = vectors @ _correct_attenuation(clusters.normalized, clusters.seconds).T
    excluded_seconds = 0.9 * subsegments.vectors.weights
    remainders = clusters.normalized[labels] - vectors * excluded_seconds[:, None]
    remainders = _correct_attenuation(remainders, clusters.seconds[labels] - excluded_seconds)
    scores[np.arange(len(labels)), labels] = (vectors * remainders).sum(axis=1)

    local_seconds = clusters.local_seconds.transpose(1, 2, 0)[votes.window]  # [V, 3, K]
    local_seconds[np.arange(len(local_seconds)), :, labels[votes.subsegment]] -= votes.seconds
    shared_seconds = np.zeros_like(scores)
    proportions = votes.seconds / seconds[votes.subsegment, None]
    np.add.at(shared_seconds, votes.subsegment, np.einsum("vl,vlk->vk", proportions, local_seconds))
    divisors = (shared_seconds.sum(axis=1) + 2) * np.sqrt(seconds)
    scores += LOCAL_SPEAKER_WEIGHT * shared_seconds / divisors[:, None]
    if drop_spurious:
        scores[:, _find_spurious_clusters(clusters)] = -np.inf
    reassigned = renumber_labels(scores.argmax(axis=1))
    return reassigned if reassigned.max() + 1 >= min_speakers else labels


def _find_spurious_clusters(clusters: ClusterStatistics) -> Bools:
    """[K] where ownership + 2 * proportion of the speech < MIN_OWNERSHIP, except for the largest.

    Such small clusters within others' local speakers collect all speakers' unclear speech.
    """
    proportions = clusters.seconds / clusters.seconds.sum()
    is_spurious: Bools = clusters.ownership + 2 * proportions < MIN_OWNERSHIP
    return is_spurious & (proportions < proportions.max())


def _correct_attenuation(sums: Floats, seconds: Floats) -> Floats:
    """Unit vectors [K, D] times sqrt(1 + 1 / (seconds + 0.5)), as noise attenuates cosines."""
    gains: Floats = np.sqrt(1 + 1 / (seconds + 0.5), dtype=np.float32)
    return normalize_l2(sums) * gains[:, None]
