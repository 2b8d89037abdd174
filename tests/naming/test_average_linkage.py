import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from floorholder.common.arrays import normalize_l2
from floorholder.naming import average_linkage


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.8])
def test_clusters_equal_scipy_average_linkage(threshold, monkeypatch):
    monkeypatch.setattr(average_linkage, "_BLOCK_SCORES", 1000)
    vectors, rows = normalize_l2(np.random.default_rng(0).normal(size=(200, 5))), np.arange(200)
    actual = average_linkage.cluster_by_average_linkage(vectors, rows, (rows, rows), threshold)
    expected = fcluster(linkage(vectors, "average", "cosine"), 1 - threshold, "distance")
    assert np.array_equal(actual[:, None] == actual, expected[:, None] == expected)


def test_identical_vectors_of_one_group_stay_apart():
    rows = np.arange(12)
    actual = average_linkage.cluster_by_average_linkage(
        np.ones((12, 1)), rows, (rows, rows // 3), 0
    )
    assert all(len(set(group)) == 3 for group in actual.reshape(4, 3))
    assert len(set(actual)) == 3
