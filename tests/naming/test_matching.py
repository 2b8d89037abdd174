import numpy as np
import pytest

from floorholder.common.arrays import normalize_l2
from floorholder.naming.matching import REFERENCE_SECONDS, compute_duration_gain, match_voices


def test_matching_is_greedy_and_one_to_one():
    cosines = np.array([[0.8, 0.1], [0.99, 0.85], [0.2, 0.69]])
    assert match_voices(cosines - 0.7) == {1: 0}
    assert match_voices(cosines - 0.6) == {1: 0, 2: 1}
    assert match_voices(np.zeros((3, 0))) == match_voices(np.zeros((0, 3))) == {}


def test_close_runner_up_rejects_marginal_match():
    assert match_voices(np.array([[0.02, -0.4]])) == {0: 0}
    assert match_voices(np.array([[0.02, 0.01]])) == {}
    assert match_voices(np.array([[0.2, 0.01]])) == {0: 0}


def test_name_matched_elsewhere_is_no_runner_up():
    assert match_voices(np.array([[0.02, 0.01], [-0.4, 0.2]])) == {0: 0, 1: 1}


def test_duration_gain_makes_scores_of_one_voice_independent_of_duration():
    rng = np.random.default_rng(0)
    voice = normalize_l2(rng.normal(size=20_000))

    def compute_score(seconds):
        noise = normalize_l2(rng.normal(size=(2, len(voice)))) / np.sqrt(seconds)
        first, second = normalize_l2(voice + noise) * compute_duration_gain(np.array(seconds))
        return first @ second

    expected = compute_score(REFERENCE_SECONDS)
    assert [compute_score(3), compute_score(600)] == pytest.approx([expected] * 2, abs=0.02)
