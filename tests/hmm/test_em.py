import itertools

import numpy as np

from floorholder.common.arrays import log_softmax
from floorholder.hmm.em import GmmEmissions, run_em
from floorholder.hmm.factorial import decode_activity

SELF_LOOPS = np.array([[0.99, 0.95], [0.98, 0.9], [0.995, 0.98]])
MEANS = np.array([[3.0, 0, 0], [0, 3, 0], [0, 0, 3]])


def sample_activity(rng, stay, frame_count):
    activity = np.zeros((frame_count, len(stay)), int)
    for t, draws in enumerate(rng.random(activity.shape)[1:], 1):
        activity[t] = activity[t - 1] ^ (draws > stay[np.arange(len(stay)), activity[t - 1]])
    return activity


class FixedEmissions:
    def __init__(self, scores):
        self.scores = scores

    def reestimate_scores(self, posteriors):
        return self.scores


def make_noisy_problem(speaker_count, frame_count, noise):
    rng = np.random.default_rng(speaker_count)
    activity = sample_activity(rng, np.resize(SELF_LOOPS, (speaker_count, 2)), frame_count)
    scores = (rng.normal(activity, noise) - 0.5) / noise**2
    # The exact count posterior under uniform states, which makes equation 5 the true likelihood.
    states = np.array(list(itertools.product([0, 1], repeat=speaker_count)))
    counts = np.exp(scores @ states.T) @ np.eye(7)[states.sum(axis=1), :5]
    return FixedEmissions(scores), activity.astype(float), log_softmax(np.log(counts + 1e-300))


def test_transition_updates_never_decrease_likelihood():
    for speaker_count in 2, 4, 6:
        result = run_em(
            *make_noisy_problem(speaker_count, 3000, 2.0), rounds=15, tolerance=0, stay=0.5
        )
        assert np.diff(result.objective).min() > -1e-6
        assert result.objective[-1] > result.objective[0] + 0.01
        assert (len(result.objective), result.converged) == (15, False)


def test_run_em_recovers_transition_probabilities():
    result = run_em(*make_noisy_problem(3, 60000, 0.7), rounds=50, tolerance=1e-7, stay=0.7)
    assert result.converged
    # The rarest transition happens about 240 times, so its rate has a standard error of 7%.
    np.testing.assert_allclose(1 - result.stay, 1 - SELF_LOOPS, rtol=0.2)


def test_learn_transitions_false_keeps_self_loops():
    result = run_em(*make_noisy_problem(3, 500, 1.0), rounds=3, stay=0.7, learn_transitions=False)
    np.testing.assert_array_equal(result.stay, 0.7)


def test_run_em_recovers_gmms_from_noisy_labels():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 4, 200).repeat(50)
    activity = np.eye(4, dtype=int)[labels, :3]
    frames = rng.normal(activity @ MEANS).astype(np.float32)
    initial_labels = np.where(
        rng.random(len(labels)) < 0.6, rng.integers(0, 3, len(labels)), labels
    )
    counts = np.log(0.01 + 0.95 * np.eye(5)[activity.sum(axis=1)])
    emissions = GmmEmissions(frames, components=1)

    result = run_em(emissions, np.eye(4)[initial_labels, :3], counts, rounds=20)

    np.testing.assert_allclose([gmm.means[0] for gmm in emissions.gmms], MEANS, atol=0.1)
    np.testing.assert_allclose([gmm.variances[0] for gmm in emissions.gmms], 1, atol=0.1)
    assert (decode_activity(result.posteriors) == activity).mean() > 0.999
