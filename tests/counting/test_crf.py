import itertools

import numpy as np
import pytest
import sklearn_crfsuite

from floorholder.common.errors import InputError
from floorholder.counting import crf
from floorholder.counting.forward_backward import compute_log_marginals
from floorholder.turns import Turn
from libs.papers import hmm_counter
from libs.papers.counter_comparison import compare_counters
from libs.training.counter import rebalance_classes, train_crf
from libs.training.counter_labels import (
    build_labeled_sequences,
    compute_confusion_matrix,
    normalize_rows,
    split_folds,
)


def make_sequences(seed, recording_count=4, proportions=(0.2,) * 5, noise=1.5, frames=1000):
    """Unstandardized inputs: two that depend on the count, one of noise and one constant."""
    rng = np.random.default_rng(seed)
    for _ in range(recording_count):
        counts = rng.choice(5, frames // 50, p=proportions).repeat(50)
        signal = np.column_stack([counts, counts % 2, 0 * counts, 0 * counts])
        inputs = rng.normal(signal, noise) * [-30, 0.1, 1, 0] - 50
        yield inputs.astype(np.float32), counts


def test_log_marginals_match_path_enumeration():
    rng = np.random.default_rng(0)
    potentials, transitions = rng.normal(0, 2, (5, 5)), rng.normal(0, 2, (5, 5))
    paths = np.array(list(itertools.product(range(5), repeat=5)))
    transition_scores = transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    weights = np.exp(potentials[np.arange(5), paths].sum(axis=1) + transition_scores)
    expected = np.einsum("n,ntc->tc", weights / weights.sum(), np.eye(5)[paths])
    np.testing.assert_allclose(
        compute_log_marginals(potentials, transitions), np.log(expected), atol=1e-4
    )


@pytest.mark.parametrize("frames", [0, 1, 3000])
def test_log_marginals_are_finite_for_extreme_potentials(frames):
    rng = np.random.default_rng(0)
    log_marginals = compute_log_marginals(
        rng.normal(0, 1e6, (frames, 5)), rng.normal(0, 1e3, (5, 5))
    )
    assert log_marginals.shape == (frames, 5)
    assert np.isfinite(log_marginals).all()
    np.testing.assert_allclose(np.exp(log_marginals).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("proportions", [(0.2,) * 5, (0.3, 0.4, 0, 0.3, 0)])
def test_exported_weights_match_crfsuite_marginals(proportions, monkeypatch):
    captured = {}
    fit = sklearn_crfsuite.CRF.fit

    def capture_fit(self, items, labels):
        captured.update(trainer=self, items=[list(sequence) for sequence in items])
        return fit(self, captured["items"], labels)

    monkeypatch.setattr(sklearn_crfsuite.CRF, "fit", capture_fit)
    sequences = list(make_sequences(0, proportions=proportions))
    model = train_crf(sequences)

    crfsuite_marginals = captured["trainer"].predict_marginals_single(captured["items"][0])
    expected = [[frame.get(str(count), 0) for count in range(5)] for frame in crfsuite_marginals]
    actual = np.exp(crf.compute_count_log_marginals(model, sequences[0][0]))
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert np.all(model.weights[:3, np.array(proportions) > 0] != 0)


def test_crf_and_hmm_classify_test_frames():
    test_set = list(make_sequences(1, 2, noise=1.0))
    matrices = compare_counters(list(make_sequences(0, 8, noise=1.0)), test_set)
    support = np.bincount(np.concatenate([counts for _, counts in test_set]))
    for name in "crf", "hmm":
        np.testing.assert_array_equal(matrices[name].sum(axis=1), support)
        assert matrices[name].trace() > 0.9 * support.sum()


def test_default_counter_preserves_short_turn():
    def make_inputs(counts):
        return np.log(np.eye(3, dtype=np.float32)[counts] * 0.7 + 0.1)

    rng = np.random.default_rng(0)
    references = [counts for _, counts in make_sequences(0, proportions=(0.3, 0.5, 0.2, 0, 0))]
    # In training, the segmenter is wrong in bursts, which free transitions would smooth away.
    bursts = (rng.random(100) < 0.15).repeat(10)
    training = [(make_inputs((counts + bursts) % 3), counts) for counts in references]
    short = np.repeat([0, 1, 0], [100, 10, 100])

    matrices = compare_counters(training, [(make_inputs(short), short)])

    assert list(matrices) == ["default"]
    assert matrices["default"].trace() == len(short)


def test_hmm_never_predicts_unseen_count():
    model = hmm_counter.train_hmm(
        list(make_sequences(0, proportions=(0.5, 0.5, 0, 0, 0))), iterations=2
    )
    assert (
        hmm_counter.compute_count_log_marginals(model, next(make_sequences(1))[0])
        .argmax(axis=1)
        .max()
        == 1
    )


def test_rebalancing_reaches_proportions_and_shifts_posteriors():
    sequences = list(make_sequences(0, 20, (0.3, 0.5, 0.1, 0.05, 0.05), noise=8))
    counts = np.concatenate([counts for _, counts in rebalance_classes(sequences, (1, 1, 1, 1, 1))])
    assert len(counts) == 20000
    np.testing.assert_allclose(np.bincount(counts) / len(counts), 0.2, atol=0.02)

    inputs = next(make_sequences(1, noise=8, frames=5000))[0]
    natural, rebalanced = (
        np.exp(crf.compute_count_log_marginals(train_crf(sequences, proportions), inputs))[
            :, 3:
        ].sum()
        for proportions in ((), (1, 1, 1, 3, 3))
    )
    assert rebalanced > 1.3 * natural


@pytest.mark.parametrize("proportions", [(1, 1), (1, 1, 1, 1, 0), (1, 1, 1, 1, np.nan)])
def test_invalid_proportions_error_names_option(proportions):
    with pytest.raises(InputError, match="--count-shares"):
        train_crf(list(make_sequences(0, 1)), proportions)


def test_train_crf_rejects_empty_or_nan_data():
    with pytest.raises(InputError, match="no labelled frames"):
        train_crf([(np.zeros((0, 4)), np.zeros(0, int))])
    with pytest.raises(ValueError, match="finite"):
        train_crf([(np.full((3, 4), np.nan), np.zeros(3, int))])


def test_labels_count_speakers_inside_scored_regions():
    turns = [Turn(0, 0.05, "a"), Turn(0.02, 0.04, "a")] + [Turn(0.04, 9, name) for name in "bcdef"]
    sequences = build_labeled_sequences(np.arange(8)[:, None], turns, [(0.01, 0.05), (0.07, 20)])
    assert [inputs.ravel().tolist() for inputs, _ in sequences] == [[1, 2, 3, 4], [7]]
    assert [counts.tolist() for _, counts in sequences] == [[1, 1, 1, 4], [4]]


@pytest.mark.parametrize(("recording_count", "folds"), [(3, 3), (23, 10)])
def test_each_recording_is_in_one_fold(recording_count, folds):
    names = [f"r{index:02d}" for index in range(recording_count)]
    split = split_folds(reversed(names))
    assert len(split) == folds
    assert sorted(itertools.chain(*split)) == names


def test_confusion_rows_are_reference_and_empty_rows_are_nan():
    proportions = normalize_rows(
        compute_confusion_matrix(np.array([0, 0, 0, 0, 2]), np.array([0, 1, 1, 1, 0]), 3)
    )
    np.testing.assert_array_equal(proportions, [[0.25, 0.75, 0], [np.nan] * 3, [1, 0, 0]])
