import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from floorholder.common.arrays import log_softmax
from floorholder.hmm.factorial import (
    SLOT_BLOCK_FRAMES,
    assign_slots,
    decode_activity,
    forward_backward,
)


def make_random_model(seed, frame_count, speaker_count):
    rng = np.random.default_rng(seed)
    drift = rng.normal(0, 3, (frame_count // SLOT_BLOCK_FRAMES + 1, speaker_count)).repeat(
        SLOT_BLOCK_FRAMES, axis=0
    )[:frame_count]
    scores = drift + rng.normal(0, 1, (frame_count, speaker_count))
    counts = log_softmax(rng.normal(0, 1.5, (frame_count, 5)))
    return scores, counts, rng.uniform(0.5, 0.95, (speaker_count, 2))


def build_dense_hmm(scores, counts, stay, allowed=None, power=1.0):
    """All 2^P states, with equations 5 and 8 written term by term."""
    frame_count, speaker_count = scores.shape
    states = np.array(list(itertools.product([0, 1], repeat=speaker_count)))
    sizes = states.sum(axis=1)
    slot_speakers = assign_slots(scores, counts, allowed)
    emissions = np.zeros((frame_count, len(states)))
    for t in range(frame_count):
        frame_allowed = np.ones((speaker_count, 2), bool) if allowed is None else allowed[t].copy()
        frame_allowed[:, 1] &= np.isin(
            np.arange(speaker_count), slot_speakers[t // SLOT_BLOCK_FRAMES]
        )
        likelihoods = np.exp(states @ scores[t]) * (states <= frame_allowed[:, 1]).all(axis=1)
        count = np.bincount(np.minimum(np.arange(5), speaker_count), np.exp(counts[t]))
        for i, state in enumerate(states):
            if frame_allowed[np.arange(speaker_count), state].all():
                proportion = likelihoods[i] / likelihoods[sizes == sizes[i]].sum()
                emissions[t, i] = (count[sizes[i]] * proportion) ** power
    self_loops = stay[np.arange(speaker_count), states][:, None]
    transition_matrix = np.where(states[:, None] == states[None], self_loops, 1 - self_loops).prod(
        axis=2
    )
    return states, emissions, transition_matrix


@pytest.mark.parametrize(
    ("frame_count", "speaker_count"), [(1, 2), (8, 1), (6, 2), (5, 3), (4, 4), (3, 5)]
)
def test_forward_backward_matches_path_enumeration(frame_count, speaker_count):
    model = make_random_model(speaker_count, frame_count, speaker_count)
    states, emissions, transition_matrix = build_dense_hmm(*model)
    paths = np.array(list(itertools.product(range(len(states)), repeat=frame_count)))
    weights = emissions[np.arange(frame_count), paths].prod(axis=1) / len(states)
    weights *= transition_matrix[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    path_posteriors = weights / weights.sum()
    one_hot = np.eye(2)[states[paths]]

    result = forward_backward(*model)

    assert result.log_likelihood == pytest.approx(np.log(weights.sum()), abs=1e-4)
    speaker_posteriors = np.einsum("n,ntp->tp", path_posteriors, one_hot[..., 1])
    np.testing.assert_allclose(result.speakers, speaker_posteriors, atol=1e-5)
    counts = np.einsum("n,ntc->tc", path_posteriors, np.eye(6)[states.sum(axis=1)[paths]][..., :5])
    np.testing.assert_allclose(result.counts, counts, atol=1e-5)
    transitions = np.einsum("n,ntpa,ntpb->pab", path_posteriors, one_hot[:, :-1], one_hot[:, 1:])
    np.testing.assert_allclose(result.transitions, transitions, atol=1e-5)


@pytest.mark.parametrize("speaker_count", [3, 4, 5, 7])
@pytest.mark.parametrize("clamped", [False, True])
def test_forward_backward_matches_dense_hmm_with_pruning_clamps_and_scale(
    speaker_count, clamped, monkeypatch
):
    monkeypatch.setattr("floorholder.hmm.factorial._BLOCK_FRAMES", 4 * SLOT_BLOCK_FRAMES)
    frame_count = 97
    scores, counts, stay = make_random_model(speaker_count, frame_count, speaker_count)
    allowed = None
    if clamped:
        allowed = np.ones((frame_count, speaker_count, 2), bool)
        allowed[13:28, 2, 0] = allowed[20:55, 1, 1] = allowed[70:75, :, 1] = False
    if speaker_count > 4:
        assert np.diff(np.sort(assign_slots(scores, counts, allowed)), axis=0).any()
    states, emissions, transition_matrix = build_dense_hmm(scores, counts, stay, allowed, power=0.4)
    alpha, beta = emissions / len(states), np.ones_like(emissions)
    for t in range(1, frame_count):
        alpha[t] = alpha[t - 1] @ transition_matrix * emissions[t]
        beta[-t - 1] = transition_matrix @ (emissions[-t] * beta[-t])
    total = alpha[-1].sum()
    xi = alpha[:-1].T @ (emissions * beta)[1:] * transition_matrix / total

    result = forward_backward(scores, counts, stay, allowed, power=0.4)

    assert result.log_likelihood == pytest.approx(np.log(total), abs=1e-3)
    np.testing.assert_allclose(result.speakers, alpha * beta @ states / total, atol=1e-5)
    one_hot = np.eye(2)[states]
    transitions = np.einsum("ij,ipa,jpb->pab", xi, one_hot, one_hot)
    np.testing.assert_allclose(result.transitions, transitions, atol=1e-4)


@pytest.mark.parametrize("speaker_count", [1, 4, 9])
@pytest.mark.parametrize("scale", [1e2, 1e6, 1e30])
def test_extreme_scores_do_not_underflow(speaker_count, scale):
    scores, counts, _ = make_random_model(0, 500, speaker_count)
    counts = (counts - counts.max(axis=1, keepdims=True)) * scale
    counts[100:200] = [0, -np.inf, -np.inf, -np.inf, -np.inf]
    allowed = np.ones((500, speaker_count, 2), bool)
    allowed[150:160, 0, 0] = False

    result = forward_backward(
        (scores * scale).astype(np.float32), counts, np.ones((speaker_count, 2)), allowed
    )

    assert np.isfinite(result.log_likelihood)
    np.testing.assert_allclose(result.counts.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(result.speakers.sum(axis=1), result.counts @ np.arange(5), atol=1e-4)
    np.testing.assert_allclose(result.transitions.sum(axis=(1, 2)), 499, atol=1e-2)


def test_slots_cover_twenty_speakers():
    reference = np.eye(20, dtype=bool).repeat(33, axis=0)
    counts = np.tile(np.log([0.02, 0.92, 0.02, 0.02, 0.02]), (len(reference), 1))
    result = forward_backward(8.0 * reference, counts, np.full((20, 2), 0.95))
    np.testing.assert_array_equal(decode_activity(result), reference)


def test_clamps_apply_to_more_speakers_than_slots():
    scores, counts, stay = make_random_model(1, 60, 6)
    allowed = np.ones((60, 6, 2), bool)
    allowed[10:20, :5, 0] = allowed[35:45, :, 1] = False
    activity = decode_activity(forward_backward(scores, counts, stay, allowed))
    assert activity[10:20, :5].all()
    assert not activity[35:45].any()


def test_decode_activity_minimizes_expected_error():
    scores, counts, _ = make_random_model(2, 200, 4)
    stay = np.full((4, 2), 0.5)  # Frames are then independent, and gamma is the emission.
    states, gamma, _ = build_dense_hmm(scores / 3, counts, stay)
    np.testing.assert_allclose(logsumexp(np.log(gamma), axis=1), 0, atol=1e-9)
    errors = np.maximum.outer(states.sum(axis=1), states.sum(axis=1)) - states @ states.T
    best = states[(gamma @ errors).argmin(axis=1)]
    np.testing.assert_array_equal(decode_activity(forward_backward(scores / 3, counts, stay)), best)


def test_splitting_chain_at_silence_preserves_posteriors(monkeypatch):
    scores, counts, stay = make_random_model(2, 1000, 3)
    for pause in range(60, 1000, 70):
        counts[pause - 1 : pause + 1] = [-1e-3, -30, -30, -30, -30]
        counts[pause, 0] = 0
    unsplit = forward_backward(scores, counts, stay)
    monkeypatch.setattr("floorholder.hmm.factorial.MAX_CHAIN_FRAMES", 300)
    split = forward_backward(scores, counts, stay)
    np.testing.assert_allclose(split.speakers, unsplit.speakers, atol=1e-5)
    np.testing.assert_allclose(split.counts, unsplit.counts, atol=1e-5)
    assert 1 < (unsplit.transitions - split.transitions).sum() / 3 < 5  # a step for each cut
