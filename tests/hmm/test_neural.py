"""Stage 4 on synthetic features, with a known reference and known segmenter errors."""

from dataclasses import replace

import numpy as np
import pytest

from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.hmm import neural
from floorholder.models.loading import load_back_end, make_decoder_parameters
from floorholder.models.voice_model import select_voice_model
from floorholder.scoring.der import score_recording
from floorholder.turns import activity_to_turns
from synthetic_features import make_conversation, make_evidence


def run_stage(features, counts, merge_bias=0.0, **bounds):
    settings = Settings(merge_bias=merge_bias)
    back_end = load_back_end(settings, select_voice_model(settings))
    parameters = make_decoder_parameters(settings, back_end)
    return neural.find_speakers(features, counts, Constraints(**bounds), settings, parameters)


def find_activity(features, counts, **bounds):
    return run_stage(features, counts, **bounds).activity > 0


def compute_der(activity, hypothesis):
    turns = [
        activity_to_turns(a, list(map(str, range(a.shape[1])))) for a in (activity, hypothesis)
    ]
    return score_recording(*turns).der


@pytest.mark.parametrize(("speaker_count", "seconds"), [(1, 120), (2, 24), (2, 3600), (20, 480)])
def test_speaker_count_is_correct_from_seconds_to_an_hour(speaker_count, seconds):
    activity = make_conversation(speaker_count, seconds)
    hypothesis = find_activity(*make_evidence(activity))
    assert hypothesis.shape[1] == speaker_count
    assert compute_der(activity, hypothesis) < 1


@pytest.mark.parametrize("bounds", [{"min_speakers": 6}, {"max_speakers": 2}])
def test_bounds_override_estimated_count(bounds):
    assert (
        find_activity(*make_evidence(make_conversation(4, 80)), **bounds).shape[1]
        in bounds.values()
    )


def test_embeddings_separate_speakers_that_segmenter_merges():
    activity = make_conversation(2, 120)
    assert (
        compute_der(
            activity, find_activity(*make_evidence(activity, activity.any(axis=1, keepdims=True)))
        )
        < 2
    )


def test_overlap_is_not_assigned_to_similar_speaker():
    activity = make_conversation(3, 120)
    words = np.flatnonzero(np.diff(activity[:, 0].astype(int)) > 0)[:, None] + np.arange(50, 130)
    activity[words, 2] = True
    voices = np.eye(3, 64)
    voices[1] = 0.6 * voices[0] + 0.8 * voices[1]
    hypothesis = find_activity(
        *make_evidence(activity, voices=voices), min_speakers=3, max_speakers=3
    )
    assert hypothesis[words, (activity[:, 2] @ hypothesis.astype(float)).argmax()].mean() > 0.9


def test_channel_features_separate_identical_embeddings():
    activity = make_conversation(2, 120)
    merged, identical_voices = activity.any(axis=1, keepdims=True), np.eye(1, 64).repeat(2, axis=0)
    features, counts = make_evidence(activity, merged, identical_voices)
    assert find_activity(features, counts).shape[1] == 1
    crosstalk, gains = np.array([[1, 0.1], [0.1, 1]]), np.array([0, -20])
    levels = (10 * np.log10(activity @ crosstalk + 1e-4) + gains).astype(np.float32)
    assert compute_der(activity, find_activity(replace(features, levels=levels), counts)) < 1


def test_count_probability_reflects_separation_and_bounds():
    activity, voices = make_conversation(2, 60), np.eye(2, 64)
    fewer, same, more = run_stage(*make_evidence(activity, voices=voices)).count_probabilities[0]
    assert same > 0.7 and fewer + same + more == pytest.approx(1)
    constrained = run_stage(*make_evidence(activity), min_speakers=2, max_speakers=2)
    assert constrained.count_probabilities.tolist() == [[0, 1, 0]]
    voices[1] = 0.8 * voices[0] + 0.6 * voices[1]
    merged_activity = activity.any(axis=1, keepdims=True)
    assert (
        run_stage(*make_evidence(activity, merged_activity, voices)).count_probabilities[0, 1]
        < same - 0.1
    )


@pytest.mark.parametrize(("bias", "compare"), [(30, np.less), (-30, np.greater)])
def test_merge_bias_changes_speaker_count(bias, compare):
    speakers = run_stage(*make_evidence(make_conversation(3, 40)), merge_bias=bias)
    assert compare(speakers.activity.shape[1], 3)


def test_pauses_counted_as_speech_add_no_speaker():
    activity = make_conversation(2, 90)
    is_pause = np.arange(len(activity)) % 400 < 150
    features, _ = make_evidence(activity & ~is_pause[:, None])
    features.embeddings[is_pause[4::8]] += 1  # stationary noise
    actual = find_activity(features, make_evidence(activity)[1])
    assert actual.shape[1] == 2
    assert compute_der(activity & ~is_pause[:, None], actual & ~is_pause[:, None]) < 2
