"""Average-linkage clustering with cannot-link constraints, for tens of thousands of vectors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from floorholder.common.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BLOCK_SCORES = 1 << 22
"""The number of pair scores in memory at once."""


def cluster_by_average_linkage(
    vectors: Floats, clusters: Ints, groups: tuple[Sequence[int], Sequence[int]], threshold: float
) -> Ints:
    """Merge `clusters` [N] while two have a mean dot product of `threshold` or more: -> [N].

    `vectors` is [N, D]. `groups` pairs rows with group numbers; every row must be in a group, and
    clusters that share one never merge. A cluster is identified by one of its rows.

    Each round merges all reciprocal nearest neighbors. That gives the result of merging the best
    pair each time, as a merged cluster is never nearer to a third than both of its parts were.
    """
    from scipy.sparse import csr_array

    if not (row_count := len(clusters)):
        return clusters
    membership = csr_array((np.ones(len(groups[0])), groups))
    nearest, scores = np.zeros(row_count, int), np.zeros(row_count, np.float32)
    is_open = np.bincount(clusters, minlength=row_count) > 0
    is_stale = is_open.copy()
    while is_open.any():
        members = csr_array(
            (np.ones(row_count), (clusters, np.arange(row_count))), (row_count,) * 2
        )
        members = members[open_clusters := np.flatnonzero(is_open)]
        means = (members @ vectors / members.sum(axis=1)[:, None]).astype(np.float32)
        queries = np.flatnonzero(is_stale[open_clusters])
        indices, scores[open_clusters[queries]] = _find_nearest(
            means, members @ membership, queries
        )
        nearest[open_clusters[queries]] = open_clusters[indices]
        is_open &= scores >= threshold
        if not len(open_clusters := np.flatnonzero(is_open)):
            break
        partners = nearest[open_clusters]
        sources = open_clusters[(nearest[partners] == open_clusters) & (partners < open_clusters)]
        if not len(sources):  # rounding has made the scores asymmetric
            sources = open_clusters[[scores[open_clusters].argmax()]]
        targets = np.arange(row_count)
        targets[sources] = nearest[sources]
        clusters, is_open[sources] = targets[clusters], False
        is_merged = np.isin(np.arange(row_count), nearest[sources])
        is_stale = is_merged | is_merged[nearest] | ~is_open[nearest]
    return clusters


def _find_nearest(means: Floats, groups: csr_array, queries: Ints) -> tuple[Ints, Floats]:
    """For `means[queries]`, the best row of `means` [K, D] in no common group, and its score."""
    indices, best_scores = np.zeros(len(queries), int), np.zeros(len(queries), np.float32)
    block_size, group_members = max(_BLOCK_SCORES // len(means), 1), groups.T.tocsr()
    for start in range(0, len(queries), block_size):
        block = slice(start, start + block_size)
        scores = means[queries[block]] @ means.T
        scores[(groups[queries[block]] @ group_members).nonzero()] = -np.inf
        indices[block] = scores.argmax(axis=1)
        best_scores[block] = scores[np.arange(len(scores)), indices[block]]
    return indices, best_scores
