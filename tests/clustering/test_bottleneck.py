from itertools import combinations, pairwise

import numpy as np
import pytest

from floorholder.clustering import bottleneck
from floorholder.clustering.bottleneck import BETA, agglomerate_partitions
from floorholder.hmm.baseline_realignment import cluster_speech


def make_meeting(num_speakers, num_turns=24):
    """Turns of 3 to 8 s in Gaussian voices; every other one is followed by a pause."""
    rng = np.random.default_rng(num_speakers)
    turns = [
        [turn % num_speakers] * rng.integers(300, 800) + [-1] * 60 * (turn % 2)
        for turn in range(num_turns)
    ]
    labels = np.concatenate(turns)
    cepstra = rng.normal(size=(num_speakers, 19))[labels] + rng.normal(size=(len(labels), 19))
    return cepstra.astype(np.float32), labels


def compute_purity(reference, hypothesis):
    return sum(
        np.bincount(reference[hypothesis == label] + 1).max() for label in set(hypothesis)
    ) / len(reference)


def compute_mutual_information(joint):
    joint = joint / joint.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return np.sum(joint[joint > 0] * np.log(joint[joint > 0] / independent[joint > 0]))


def test_each_merge_maximizes_bottleneck_objective():
    counts = np.random.default_rng(0).integers(0, 9, (7, 5)).astype(np.float32)

    def compute_objective(clusters):
        members = np.eye(7)[clusters][:, np.unique(clusters)].T
        relevant = compute_mutual_information(members @ counts)
        return relevant - compute_mutual_information(members * counts.sum(axis=1)) / BETA, relevant

    steps = list(agglomerate_partitions(counts))
    assert [len(set(clusters)) for clusters, _ in steps] == [7, 6, 5, 4, 3, 2, 1]
    for (before, _), (after, proportion) in pairwise(steps):
        merges = [np.where(before == a, b, before) for a, b in combinations(set(before), 2)]
        assert compute_objective(after)[0] == pytest.approx(
            max(compute_objective(m)[0] for m in merges), abs=1e-5
        )
        assert proportion == pytest.approx(
            compute_objective(after)[1] / compute_mutual_information(counts), abs=1e-4
        )


@pytest.mark.parametrize("num_speakers", [1, 2, 5])
def test_cluster_speech_finds_speakers_and_boundaries(num_speakers):
    cepstra, reference = make_meeting(num_speakers)
    hypothesis = cluster_speech(cepstra, reference >= 0, None, None)
    assert hypothesis.max() + 1 == num_speakers
    assert np.array_equal(hypothesis < 0, reference < 0)
    assert compute_purity(reference, hypothesis) > 0.99


@pytest.mark.parametrize(
    ("min_speakers", "max_speakers", "expected"), [(6, 6, 6), (None, 2, 2), (5, None, 5)]
)
def test_cluster_speech_respects_bounds(min_speakers, max_speakers, expected):
    cepstra, reference = make_meeting(3)
    assert set(cluster_speech(cepstra, reference >= 0, min_speakers, max_speakers)) == set(
        range(-1, expected)
    )


def test_unsampled_segments_get_correct_cluster(monkeypatch):
    monkeypatch.setattr(bottleneck, "MAX_SEGMENTS", 30)
    monkeypatch.setattr(bottleneck, "MAX_COMPONENTS", 20)
    cepstra, reference = make_meeting(3, num_turns=60)
    assert compute_purity(reference, cluster_speech(cepstra, reference >= 0, 3, 3)) > 0.99


@pytest.mark.parametrize(("frames", "expected"), [(0, 0), (1, 1), (3, 3), (50, 4)])
def test_cluster_speech_handles_short_constant_input(frames, expected):
    hypothesis = cluster_speech(np.zeros((100, 19), np.float32), np.arange(100) < frames, 4, 4)
    assert hypothesis.max() + 1 == expected
