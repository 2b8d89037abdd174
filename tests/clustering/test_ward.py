import numpy as np
from scipy.cluster import hierarchy

from floorholder.clustering.ward import cluster_by_ward


def build_comembership(labels):
    return labels == labels[:, None]


def test_integer_weights_match_scipy_on_repeated_rows():
    rng = np.random.default_rng(0)
    vectors, repeats = rng.normal(size=(60, 5)), rng.integers(1, 4, 60)
    tree = hierarchy.ward(vectors.repeat(repeats, axis=0))
    expected = hierarchy.fcluster(tree, 7, "maxclust")[repeats.cumsum() - 1]
    assert np.array_equal(
        build_comembership(cluster_by_ward(vectors, repeats, 7)), build_comembership(expected)
    )


def test_clusters_span_blocks_of_long_input():
    rng = np.random.default_rng(1)
    reference = rng.integers(6, size=2100)
    vectors = (np.eye(6)[reference] + rng.normal(0, 0.05, (2100, 6))).astype(np.float32)
    assert np.array_equal(
        build_comembership(cluster_by_ward(vectors, np.ones(2100), 6)),
        build_comembership(reference),
    )
