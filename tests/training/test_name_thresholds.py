"""Name and link trials, and their thresholds, on synthetic embeddings."""

import numpy as np

from floorholder.common.arrays import normalize_l2
from floorholder.naming.linking import Appearance
from floorholder.naming.thresholds import Thresholds
from floorholder.naming.voiceprints import Voiceprint
from libs.training.identification_trials import Trials, count_links, count_names
from libs.training.name_thresholds import cross_validate, evaluate_thresholds, fit_thresholds


def make_trials(stranger_cosine: float, recording_count: int = 3) -> Trials:
    """Eight people, each alone in their recordings. One person's cosine is about 0.95."""
    rng, trials = np.random.default_rng(0), Trials([], [], [])
    for person, voice in enumerate(np.eye(200)[1:9]):
        center = np.sqrt(stranger_cosine) * np.eye(200)[0] + np.sqrt(1 - stranger_cosine) * voice
        for index in range(recording_count):
            vector, recording = normalize_l2(center + rng.normal(0, 0.016, 200)), f"{person}{index}"
            trials.speakers.append(Appearance(recording, "speaker1", 10, vector))
            trials.identities.append(f"p{person}")
            trials.clips.append(Voiceprint(f"p{person}", "model", recording, 10, vector.tolist()))
    return trials


def test_the_enrollment_recording_is_not_scored():
    assert count_names(make_trials(0.2, recording_count=1), [0.5], 1.0)[0].total() == 0
    [count] = count_names(make_trials(0.2), [0.5], 0.5)
    assert count["right"] == count["enrolled"] == count["strangers"] * 2 / 3 > 0


def test_false_links_are_the_speakers_outside_a_labels_majority():
    count = count_links(make_trials(0.8), 0.5)
    assert (count["labels"], count["false links"]) == (1, 21)


def test_fitted_thresholds_lie_just_above_the_strangers():
    for stranger_cosine in 0.5, 0.8:
        trials = make_trials(stranger_cosine)
        thresholds = fit_thresholds([trials])
        assert np.allclose(thresholds, stranger_cosine, atol=0.1)
        count = evaluate_thresholds(trials, thresholds)
        assert (count["labels"], count["false links"], count["wrong"]) == (8, 0, 0)
        lower = evaluate_thresholds(trials, Thresholds(*np.subtract(thresholds, 0.05)))
        assert lower["named"] > count["named"] and lower["false links"]


def test_cross_validation_scores_each_person_once():
    [count] = cross_validate([make_trials(0.5)])
    assert (count["people"], count["speakers"]) == (8, 24)
