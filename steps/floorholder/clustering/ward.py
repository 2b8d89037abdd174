"""Ward's agglomerative clustering of weighted vectors."""

import numpy as np

from floorholder.common.arrays import Floats, Ints

_BLOCK_ROWS = 400


def cluster_by_ward(vectors: Floats, weights: Floats, count: int) -> Ints:
    """Ward's agglomeration into `count` clusters: [N, D], [N] -> [N].

    Long recordings are first reduced block by block, which keeps the cost linear.
    """
    if len(vectors) > _BLOCK_ROWS:
        blocks = np.array_split(np.arange(len(vectors)), -(-len(vectors) // _BLOCK_ROWS))
        block_cluster_count = _BLOCK_ROWS // 4
        block_labels = np.concatenate(
            [
                cluster_by_ward(vectors[b], weights[b], block_cluster_count)
                + block_cluster_count * i
                for i, b in enumerate(blocks)
            ]
        )
        totals = sum_by_label(block_labels, weights)
        means = sum_by_label(block_labels, vectors * weights[:, None]) / totals[:, None]
        return cluster_by_ward(means, totals, count).take(block_labels)
    sizes, labels = weights.astype(np.float64), np.arange(len(vectors))
    products = vectors @ vectors.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    costs = (distances / (1 / sizes + 1 / sizes[:, None])).astype(np.float32)
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(vectors) - count):
        a, b = divmod(int(costs.argmin()), len(costs))
        # The Lance-Williams update.
        weighted_costs = (
            (sizes[a] + sizes) * costs[a] + (sizes[b] + sizes) * costs[b] - sizes * costs[a, b]
        )
        sizes[a] += sizes[b]
        costs[a] = costs[:, a] = weighted_costs / (sizes[a] + sizes)
        costs[b] = costs[:, b] = costs[a, a] = np.inf
        labels[labels == b] = a
    return renumber_labels(labels)


def sum_by_label(labels: Ints, values: Floats) -> Floats:
    """The sum of each label's rows: [N], [N, ...] -> [K, ...]."""
    sums: Floats = np.eye(labels.max() + 1, dtype=values.dtype)[labels].T @ values
    return sums


def renumber_labels(labels: Ints) -> Ints:
    """Renumber `labels` consecutively from 0, keeping their order."""
    return np.unique(labels, return_inverse=True)[1]
