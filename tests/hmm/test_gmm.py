import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from floorholder.hmm import gmm as g

TRUE_GMM = g.Gmm(
    np.array([0.2, 0.3, 0.5]),
    np.array([[-4.0, 1.0], [0.0, -3.0], [4.0, 2.0]]),
    np.array([[0.5, 1.0], [1.0, 0.3], [0.7, 1.5]]),
)


def sample_frames(frame_count):
    rng = np.random.default_rng(0)
    components = rng.choice(3, frame_count, p=TRUE_GMM.weights)
    return rng.normal(TRUE_GMM.means[components], np.sqrt(TRUE_GMM.variances[components])).astype(
        np.float32
    )


def test_densities_match_scipy_across_blocks():
    frames = sample_frames(9000)
    joint = norm.logpdf(frames[:, None], TRUE_GMM.means, np.sqrt(TRUE_GMM.variances)).sum(axis=2)
    joint += np.log(TRUE_GMM.weights)
    np.testing.assert_allclose(
        g.compute_log_likelihoods(TRUE_GMM, frames), logsumexp(joint, axis=1), atol=1e-4
    )
    np.testing.assert_allclose(
        g.compute_component_posteriors(TRUE_GMM, frames), softmax(joint, 1), atol=1e-4
    )


def test_fit_gmm_recovers_parameters():
    gmm = g.fit_gmm(sample_frames(20000), 3, iterations=30)
    order = np.argsort(gmm.means[:, 0])
    np.testing.assert_allclose(gmm.weights[order], TRUE_GMM.weights, atol=0.01)
    np.testing.assert_allclose(gmm.means[order], TRUE_GMM.means, atol=0.05)
    np.testing.assert_allclose(gmm.variances[order], TRUE_GMM.variances, rtol=0.06)


def test_update_gmm_never_decreases_weighted_likelihood():
    frames = sample_frames(5000)
    weights = (1 / (1 + np.exp(frames[:, 0]))).astype(np.float32)
    gmm, history = g.initialize_gmm(frames, 15), []
    for _ in range(25):
        history.append(
            np.average(g.compute_log_likelihoods(gmm, frames).astype(float), weights=weights)
        )
        gmm = g.update_gmm(gmm, frames, weights)
    assert np.diff(history).min() > -1e-6
    assert history[-1] > history[0] + 0.5


def test_integer_weights_equal_repeated_frames():
    frames = sample_frames(300)
    repeats = np.arange(300) % 4
    weighted = g.update_gmm(TRUE_GMM, frames, repeats.astype(np.float32))
    repeated = g.update_gmm(TRUE_GMM, frames.repeat(repeats, axis=0))
    for name in "weights", "means", "variances":
        np.testing.assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-4)


def test_constant_and_empty_input_give_finite_likelihoods():
    silence = g.standardize_frames(np.full((50, 2), 7, np.float32))
    gmm = g.update_gmm(g.fit_gmm(silence, 15, iterations=2), silence[:0])
    assert len(gmm.weights) == 1
    assert np.isfinite(g.compute_log_likelihoods(gmm, sample_frames(100))).all()
