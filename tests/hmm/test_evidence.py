import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from floorholder.config.settings import Settings
from floorholder.hmm import evidence
from floorholder.hmm.confidence import compute_confidence_features
from floorholder.models.loading import load_back_end
from floorholder.models.voice_model import select_voice_model
from ideal_segmenter import make_ideal_windows
from synthetic_features import make_conversation

ACTIVITY = make_conversation(2, 60)
REFERENCE, SINGLE_SPEAKER = ACTIVITY.astype(np.float32), ACTIVITY.any(axis=1).astype(np.float32)


def compute_accuracy(scores):
    scores = uniform_filter1d(scores, 80, axis=0)
    return np.mean((scores.argmax(axis=1) == ACTIVITY.argmax(axis=1))[SINGLE_SPEAKER > 0])


def make_sources():
    noise = np.random.default_rng(0).standard_normal((len(REFERENCE), 20), np.float32)
    frames = noise + REFERENCE @ np.eye(2, dtype=np.float32).repeat(10, axis=1) / 2
    yield evidence.EmbeddingEvidence(frames[4::8], SINGLE_SPEAKER)
    yield evidence.AdaptedGmmEvidence(frames, SINGLE_SPEAKER, SINGLE_SPEAKER > 0)
    yield evidence.LocalSpeakerEvidence(make_ideal_windows(ACTIVITY))


@pytest.mark.parametrize("source", [*make_sources()], ids=lambda source: type(source).__name__)
def test_each_source_corrects_mislabeled_segment(source):
    initial, mislabeled = REFERENCE.copy(), slice(2000, 2150)
    initial[mislabeled] = initial[mislabeled, ::-1]
    scores = evidence.WeightedEmissions([(1, source)]).reestimate_scores(initial)
    assert compute_accuracy(scores) > 0.9
    assert (scores * (REFERENCE - initial))[mislabeled].sum() > 0


def test_talk_time_prior_is_log_of_relative_speech_time():
    emissions = evidence.WeightedEmissions([(1, evidence.TalkTimePrior())])
    scores = emissions.reestimate_scores(np.eye(2, dtype=np.float32)[[0] * 900 + [1] * 100])
    np.testing.assert_allclose(scores[0], np.log([1, 0.2]), atol=1e-6)


@pytest.mark.parametrize("noise", [0.15, 0.3])
def test_estimate_llr_scale_matches_gaussian_formula(noise):
    activity = np.eye(2, dtype=np.float32)[np.arange(12_000) // 60 % 2]
    scores = 0.4 * activity + np.random.default_rng(0).normal(0, noise, activity.shape)
    variance = 2 * noise**2 / evidence.MARGIN_STEPS
    expected = 2 * 0.4 / variance / evidence.LLR_DIVISOR
    assert evidence.estimate_llr_scale(scores, activity) == pytest.approx(expected, rel=0.1)


def test_confidence_decreases_for_uncertain_short_or_overlapped_turns():
    activity = np.zeros((1000, 2), np.float32)
    activity[:, 0], activity[800:, 1] = 1, 1
    posteriors = activity * np.where(np.arange(1000) // 200 == 1, 0.6, 0.99)[:, None]
    spans = [(0, slice(*frames)) for frames in ((0, 200), (200, 400), (400, 420), (800, 1000))]
    rows = compute_confidence_features(activity, posteriors, spans)
    np.testing.assert_allclose(rows[3], [np.log(99), np.log(2), 1], rtol=1e-5)
    back_end = load_back_end(Settings(), select_voice_model(Settings()))
    baseline, *others = back_end.confidence.predict_probabilities(rows)
    assert all(0 < other < baseline < 1 for other in others)
