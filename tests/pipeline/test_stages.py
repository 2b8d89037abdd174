"""What holds in the final turns whatever the audio, for both systems."""

import json
from dataclasses import replace

import numpy as np
import pytest

from dialogue import ANN, BOB, find_dominant_speakers, make_dialogue, save_rttm
from floorholder import Turn, diarize
from floorholder.audio.recording import Recording
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.datatypes.spans import make_turns_exclusive, merge_spans, subtract_spans
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.exports.documents import format_json
from floorholder.hmm.postprocessing import build_final_turns
from floorholder.models.loading import load_back_end, load_models
from floorholder.models.voice_model import select_voice_model
from floorholder.pipeline import stages
from floorholder.scoring.der import score_recording
from floorholder.turns import speakers_of, turns_to_activity

RATE = 16000
BACK_END = load_back_end(Settings(), select_voice_model(Settings()))
NOISE = np.random.default_rng(0).normal(0, 0.05, 12 * RATE)


@pytest.fixture(params=["neural", "paper"])
def system(request):
    if request.param == "neural":
        request.getfixturevalue("segmenter_file")
    return request.param


@pytest.mark.parametrize(
    "samples",
    [NOISE[:0], NOISE[:1], NOISE[:100], NOISE[:1500], 0 * NOISE, 0 * NOISE + 0.3, NOISE],
    ids=["empty", "one sample", "one frame", "a blip", "silence", "constant", "noise"],
)
def test_no_speech_gives_no_turns_and_a_note(system, samples, caplog):
    caplog.set_level("INFO", "floorholder")
    result = diarize(samples, RATE, system=system, roles="ami")
    assert (result.turns, result.speakers, result.rttm()) == ([], [], "")
    assert caplog.messages == ["audio: no speech was found"]


@pytest.mark.parametrize("length", [16_000, 32_077, 32_085, 160_001])
def test_one_talker_up_to_the_last_sample(system, length):
    result = diarize(make_dialogue(ANN, seconds=11)[0][:length], RATE, system=system)
    assert speakers_of(result.turns) == ["speaker1"]
    assert all(0 <= turn.start < turn.end <= length / RATE for turn in result.turns)
    assert result.turns[-1].end > length / RATE - 0.5


@pytest.mark.parametrize(
    "distort",
    [lambda x: x * 1e-3, lambda x: (x * 12).clip(-1, 1), lambda x: x + 0.3],
    ids=["quiet", "clipped", "offset"],
)
def test_level_and_offset_change_little(system, distort):
    samples = make_dialogue(ANN, BOB, ANN, BOB)[0]
    clean, distorted = (diarize(x, RATE, system=system).turns for x in (samples, distort(samples)))
    # The papers' counter takes some clipping for a second voice.
    errors = score_recording(clean, distorted)
    assert errors.to_percent(errors.missed + errors.confusion) < 5
    assert errors.der < (15 if system == "paper" else 5)


def test_two_people_are_numbered_as_they_appear(segmenter_file):
    result = diarize(make_dialogue(BOB, ANN, ANN, BOB)[0], RATE)
    assert find_dominant_speakers(result.turns, 4) == [
        "speaker1",
        "speaker2",
        "speaker2",
        "speaker1",
    ]
    assert result.posteriors.shape == (1350, 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"max_speakers": 1}, 1),
        ({"min_speakers": 5}, 5),
        ({"num_speakers": 3, "exclusive": True}, 3),
        ({"num_speakers": 20, "exclusive": True, "min_pause": 60}, 20),
    ],
)
def test_counts_hold(system, options, expected, caplog):
    result = diarize(make_dialogue(ANN, BOB)[0], RATE, system=system, **options)
    assert len(speakers_of(result.turns)) == len(result.speakers) == expected
    assert not [record for record in caplog.records if record.levelname != "INFO"]


def test_too_little_speech_for_the_count_is_a_warning(system, caplog):
    actual = len(
        diarize(make_dialogue(ANN, seconds=1)[0], RATE, system=system, num_speakers=64).speakers
    )
    assert 1 <= actual < 64
    assert caplog.messages == [f"audio: too little speech for 64 speakers; found {actual}"]


@pytest.mark.parametrize("options", [{}, {"min_pause": 5}, {"variant": "low"}, {"min_speakers": 4}])
def test_given_regions_are_exactly_the_speech(system, options, tmp_path):
    regions = [(0.123, 1.004), (1.007, 3.4), (3.451, 3.453), (5.0, 6.5)]
    speech = save_rttm(tmp_path / "s.rttm", "audio", *((*span, "x") for span in regions))
    result = diarize(make_dialogue(ANN, BOB)[0], RATE, system=system, speech=speech, **options)
    assert merge_spans(turn[:2] for turn in result.turns) == regions


def test_given_regions_hold_in_silence_too(system, tmp_path):
    speech = save_rttm(tmp_path / "s.rttm", "audio", (1, 1.1, "x"), (11.9, 12.2, "x"))
    result = diarize(0 * NOISE, RATE, system=system, speech=speech)
    assert merge_spans(turn[:2] for turn in result.turns) == [(1, 1.1), (11.9, 12)]


def test_a_bridged_pause_covers_no_required_speaker():
    turns = [Turn(0, 1, "a"), Turn(1, 2, "b"), Turn(2, 3, "a")]
    activity = turns_to_activity(turns, "ab", 300).astype(np.float32)
    speakers = Speakers(activity, activity, activity, activity[:0], activity[:0])
    for constraints, expected in (Constraints(), ["a"]), (Constraints(2), ["a", "b"]):
        actual = build_final_turns(
            speakers, ["a", "b"], 3 * RATE, constraints, 2, BACK_END.confidence
        )
        assert speakers_of(make_turns_exclusive(actual)) == expected


@pytest.mark.parametrize(
    ("probabilities", "other", "note"),
    [
        ([0.05, 0.5, 0.45], 3, "talk: 2 speakers, perhaps 3: see --num-speakers"),
        ([0.1, 0.8, 0.1], None, ""),
    ],
)
def test_an_uncertain_count_gets_a_hint(caplog, probabilities, other, note):
    activity = np.eye(2, dtype=np.float32).repeat(100, axis=0)
    speakers = Speakers(activity, activity, activity, activity[:0], activity[:0])
    speakers = replace(speakers, count_probabilities=np.array([probabilities]))
    diarization = stages.build_diarization(
        "talk", 2 * RATE, speakers, Constraints(), Settings(), BACK_END
    )
    with caplog.at_level("INFO", "floorholder"):
        stages.log_diarization_warnings(diarization, Constraints())
    assert "".join(caplog.messages) == note
    document = json.loads(format_json(diarization, diarization.turns, None))
    assert document["speaker_count_probability"] == probabilities[1]
    assert document["other_speaker_count"] == other


def test_turns_stay_inside_the_regions(system):
    regions, settings = ((1.0, 5.0), (5.4, 9.0)), Settings(system=system, min_pause=1.0)
    recording = Recording.from_samples(make_dialogue(ANN, seconds=10)[0], RATE)
    constraints, models = Constraints(1, 1, regions=regions), load_models(settings)
    turns = stages.diarize_recording("talk", recording, constraints, settings, models).turns
    assert len(turns) >= 2 and subtract_spans(turns, regions) == []


def test_speakers_have_their_channel_in_stereo_only(system):
    samples = make_dialogue(ANN, BOB)[0]
    is_first = np.arange(len(samples)) < 3.25 * RATE
    stereo = np.stack([samples * np.where(side, 1, 0.02) for side in (is_first, ~is_first)])
    for audio, expected in (stereo, [1, 2]), (samples, [None, None]):
        document = diarize(audio, RATE, system=system, num_speakers=2).to_dict()
        assert [speaker["channel"] for speaker in document["speakers"]] == expected
