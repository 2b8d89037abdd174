"""The second paper's baseline: Information Bottleneck clustering.

X are short segments of speech, Y the components of a mixture with one Gaussian for each
segment, and C the clusters. Merging keeps as much of I(C;Y) as it can.
"""

from collections.abc import Iterator

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints, find_runs

SEGMENT_FRAMES = 250
BETA = 10.0
BASE_LOSS = 0.01
CHANCE_LOSS = 3.0
MAX_SEGMENTS = 1000
MAX_COMPONENTS = 500
BLOCK_FRAMES = 4096


def cluster_by_information_bottleneck(
    frames: Floats, is_speech: Bools, min_speakers: int, max_speakers: int | None
) -> Ints:
    """The paper's T*: the cluster of each frame of speech, [S].

    In a long recording an even sample of segments is clustered, and the rest join the nearest.
    """
    lengths = compute_segment_lengths(is_speech, min_speakers)
    counts = compute_relevance_counts(frames, lengths)
    sample = _sample_evenly(len(counts), MAX_SEGMENTS)
    partitions, information = zip(*agglomerate_partitions(counts[sample]), strict=True)
    size = max(select_cluster_count(np.array(information)), min_speakers)
    partition = partitions[-min(size, max_speakers or size, len(partitions))]
    members = np.eye(partition.max() + 1, dtype=np.float32)[partition]
    centroids = members.T @ counts[sample] + 1
    labels = (counts @ np.log(centroids / centroids.sum(axis=1, keepdims=True)).T).argmax(axis=1)
    labels[sample] = partition
    return np.repeat(labels, lengths)


def compute_relevance_counts(frames: Floats, lengths: Ints) -> Floats:
    """How many of each segment's frames lie nearest to each segment's mean: [X, Y]."""
    starts = np.cumsum(lengths) - lengths
    means = (np.add.reduceat(frames, starts) / lengths[:, None]).astype(np.float32)
    means = means[_sample_evenly(len(means), MAX_COMPONENTS)]
    offsets = (means**2).sum(axis=1) / 2
    nearest = [
        (frames[start : start + BLOCK_FRAMES] @ means.T - offsets).argmax(axis=1)
        for start in range(0, len(frames), BLOCK_FRAMES)
    ]
    counts = np.zeros((len(lengths), len(means)), np.float32)
    np.add.at(counts, (np.repeat(np.arange(len(lengths)), lengths), np.concatenate(nearest)), 1)
    return counts


def agglomerate_partitions(counts: Floats) -> Iterator[tuple[Ints, float]]:
    """Each partition [X] from X clusters down to one, with its I(C;Y) / I(X;Y).

    A merge costs the loss in I(C;Y) - I(C;X) / beta, which is the two clusters' probability
    times their Jensen-Shannon divergence, less the entropy of their proportions over beta.
    """
    joint = counts / counts.sum()
    size = len(joint)
    mass, negentropy = joint.sum(axis=1), _x_log_x(joint).sum(axis=1)
    clusters, is_active = np.arange(size), np.ones(size, bool)

    def compute_merge_costs(cluster: int, others: Ints) -> Floats:
        split_entropy = (
            _x_log_x(mass[cluster] + mass[others])
            - _x_log_x(mass[cluster])
            - _x_log_x(mass[others])
        )
        merged = _x_log_x(joint[cluster] + joint[others]).sum(axis=1)
        costs: Floats = (
            negentropy[cluster] + negentropy[others] - merged + split_entropy - split_entropy / BETA
        )
        return costs

    def compute_information() -> float:
        return float((negentropy - _x_log_x(mass))[is_active].sum() + entropy)

    costs = np.full((size, size), np.inf, np.float32)
    for cluster in range(size):
        costs[cluster, cluster + 1 :] = compute_merge_costs(cluster, np.arange(cluster + 1, size))
    entropy = -_x_log_x(joint.sum(axis=0)).sum()
    total_information = max(compute_information(), 1e-6)
    yield clusters.copy(), 1.0
    for _ in range(size - 1):
        cluster, other = divmod(int(costs.argmin()), size)
        joint[cluster] += joint[other]
        mass[cluster], negentropy[cluster] = joint[cluster].sum(), _x_log_x(joint[cluster]).sum()
        clusters[clusters == other] = cluster
        is_active[other] = False
        costs[[cluster, other]] = costs[:, [cluster, other]] = np.inf
        others = np.flatnonzero(is_active & (np.arange(size) != cluster))
        costs[cluster, others] = compute_merge_costs(cluster, others)
        yield (np.cumsum(is_active) - 1)[clusters], compute_information() / total_information


def select_cluster_count(information: Floats) -> int:
    """The cluster count before the first merge that loses over BASE_LOSS + CHANCE_LOSS / X.

    `information` [X] is I(C;Y) / I(X;Y) after each merge. The threshold falls with the segment
    count X because, with few segments, even a merge within one speaker loses much.
    """
    size = len(information)
    over_threshold = np.flatnonzero(-np.diff(information) > BASE_LOSS + CHANCE_LOSS / size)
    return size - int(over_threshold[0]) if len(over_threshold) else 1


def compute_segment_lengths(is_speech: Bools, min_count: int = 1) -> Ints:
    """Split each run of speech evenly, into at least `min_count` segments in all: [X]."""
    max_length = np.clip(is_speech.sum() // min_count, 1, SEGMENT_FRAMES)
    edges = (
        np.linspace(0, n, -(-n // max_length) + 1).round()
        for n in np.diff(find_runs(is_speech))[:, 0]
    )
    return np.concatenate([np.diff(boundaries) for boundaries in edges]).astype(int)


def _sample_evenly(size: int, max_count: int) -> Ints:
    return np.linspace(0, size - 1, min(size, max_count)).round().astype(int)


def _x_log_x(values: Floats) -> Floats:
    result: Floats = values * np.log(values + 1e-30)
    return result
