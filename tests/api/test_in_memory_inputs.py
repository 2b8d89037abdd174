"""What a program holds in memory gives the result of the same thing in a file."""

import io
import json
import os
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from lhotse import SupervisionSegment, SupervisionSet
from pyannote.core import Annotation, Segment, Timeline

import floorholder
from dialogue import ANN, BOB, make_dialogue, save_audio, save_rttm
from floorholder import InputError
from floorholder.api.audio_inputs import infer_recording_id, to_recording
from floorholder.api.turn_inputs import parse_turns
from floorholder.turns import Turn

SAMPLES = np.random.default_rng(0).uniform(-0.5, 0.5, 8000).astype(np.float32)
with io.BytesIO() as _file:
    soundfile.write(_file, SAMPLES, 16000, "FLOAT", format="WAV")
    WAV = _file.getvalue()


def open_at_end():
    file = io.BytesIO()
    file.write(WAV)
    return file


@pytest.mark.parametrize(
    ("audio", "rate"),
    [
        (WAV, None),
        (bytearray(WAV), None),
        (memoryview(WAV), None),
        (open_at_end(), None),
        (SimpleNamespace(read=io.BytesIO(WAV).read), None),
        ({"audio": io.BytesIO(WAV)}, None),
        ({"bytes": WAV, "path": "gone.wav"}, None),
        ({"waveform": torch.tensor(SAMPLES[None], requires_grad=True), "sample_rate": 16000}, None),
        ({"waveform": np.stack([-SAMPLES, SAMPLES]), "sample_rate": 16000, "channel": 1}, None),
        ({"array": SAMPLES.astype(float), "sampling_rate": 16000, "path": "gone.wav"}, 16000),
        ((SAMPLES, 16000), None),
        ((np.int64(16000), SAMPLES), None),
        (SAMPLES.tolist(), 16000),
        (memoryview(SAMPLES), 16000),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_form_of_audio_gives_the_same_samples(audio, rate):
    [block] = to_recording(audio, rate, None, "talk")
    np.testing.assert_array_equal(block, SAMPLES[None])


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (bytearray(SAMPLES), {"sample_rate": 16000}, "np.frombuffer"),
        (bytearray(SAMPLES), {}, "^audio: not audio or video"),
        (b"", {"recording": "talk"}, "^talk: the file is empty"),
        (np.split(SAMPLES, 4), {"sample_rate": 16000}, r"np.concatenate\(chunks\)"),
        (iter(np.split(SAMPLES, 4)), {"sample_rate": 16000}, "chunks or channels"),
        ([WAV[:99], WAV[99:]], {}, r"join\(parts\)"),
        (["a.wav", "b.wav"], {}, "diarize_all"),
        (io.StringIO("RIFF"), {}, "mode 'rb'"),
        (None, {}, "expected a path, a binary file.*not NoneType"),
        ({"samples": SAMPLES}, {}, "'waveform' and 'sample_rate', not 'samples'"),
        ({"waveform": SAMPLES}, {}, "give their sample_rate"),
        ((SAMPLES, 8000), {"sample_rate": 16000}, "states a rate of 8000"),
        ({"audio": WAV, "channel": 1}, {}, "must be from 0 to 0"),
        (WAV, {"recording": 7}, "recording=7"),
        (WAV, {"progress": "yes"}, "progress must be True, False or a function"),
        (WAV, {"voices": ["Ann", "Bo"]}, "voices must be a path, not list"),
        (WAV, {"num_speakers": (2, 4)}, "num_speakers must be a whole number.*not tuple"),
        (WAV, {"min_speakers": 3, "max_speakers": 2}, "min_speakers 3 conflicts with max_speakers"),
        (WAV, {"device": "cuda"}, "unknown option device; the usual ones are .*num_speakers"),
        (WAV, {"config": {"link": True}}, "config must be a path, not dict"),
        (WAV, {"clustering": "ward"}, "clustering must be a function"),
        (WAV, {"transcript": 3}, "transcript: expected a path, Whisper's dict"),
        (WAV, {"transcript": {"text": "Hi"}}, "transcript: not a transcript with times"),
        (WAV, {"transcript": [], "transcribe": "tiny"}, "give one"),
        (WAV, {"speech": (0, 1)}, r"speech: expected \(start, end\) in seconds, not 0"),
        (WAV, {"speech": [{"start": 0, "end": 160000}]}, "give seconds"),
        (WAV, {"speech": [(3, 1)]}, "give its end, not its length"),
        (WAV, {"corrections": [(0, 1)]}, "names no speaker"),
        (WAV, {"corrections": {"Ann": (0, 1)}}, r"list of \(start, end, speaker\), not dict"),
        (WAV, {"corrections": [(0, 1, "A"), (0, 1, "B")], "num_speakers": 1}, "at most 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_unclear_is_refused_with_the_way_out(audio, options, cause):
    with pytest.raises(InputError, match=cause):
        floorholder.diarize(audio, **{"config": "paper", **options})


@pytest.mark.parametrize("column", [pd.Series, np.array, set, iter])
def test_a_batch_takes_any_collection_of_paths(column):
    with pytest.raises(InputError, match=r"a\.wav: No such file.*\nb\.wav: No such file"):
        list(floorholder.diarize_all(column(["a.wav", "b.wav"]), config="paper"))


def test_ids_come_from_names_and_uris():
    assert infer_recording_id(SimpleNamespace(name="calls/my talk.wav")) == "my_talk"
    assert infer_recording_id({"audio": "a.wav", "uri": "visit.2"}) == "visit.2"
    assert infer_recording_id({"audio": Path("a.wav")}) == "a"
    assert (
        infer_recording_id(SimpleNamespace(name=3))
        == infer_recording_id(WAV)
        == infer_recording_id({"array": SAMPLES})
        == "audio"
    )


def test_each_form_of_turns_gives_the_same_turns():
    rows = [(0.5, 2.0, "Ann Lee"), (1.5, 3.0, "7")]
    table = pd.DataFrame(rows, columns=["start", "end", "speaker"])
    corpus = SupervisionSet.from_segments(
        SupervisionSegment(f"{name}{who}", name, start, end - start, speaker=who)
        for name in ("other", "talk")
        for start, end, who in rows
    )
    annotation = Annotation.from_records((Segment(a, b), 0, who) for a, b, who in rows)
    expected = [Turn(*row) for row in rows]
    for form in (reversed(rows), table, table.to_dict("records"), corpus, annotation):
        assert parse_turns(form, "corrections", "talk") == expected
    for form in (np.array([row[:2] for row in rows]), Timeline(annotation.itersegments())):
        assert [turn[:2] for turn in parse_turns(form, "speech", "", False)] == [
            r[:2] for r in rows
        ]
    with pytest.raises(InputError, match="has turns of other, talk, but none of third"):
        parse_turns(corpus, "speech", "third")


@dataclass
class Word:
    start: float
    end: float
    word: str


def test_inputs_in_memory_give_the_result_of_files(tmp_path, segmenter_file):
    talk, turns = save_audio(tmp_path / "talk.wav", ANN, BOB), [(0.5, 2.5, "Ann"), (4.0, 6.0, "Bo")]
    words = [Word(1, 2, " Hello."), Word(4, 5, " Hi.")]
    segment = {"start": 1, "end": 5, "text": " Hello. Hi.", "words": words}
    (tmp_path / "words.json").write_text(json.dumps({"segments": [segment]}, default=vars))
    expected = floorholder.diarize(
        talk,
        speech=save_rttm(tmp_path / "speech.rttm", "talk", (0.25, 6.25, "x")),
        corrections=save_rttm(tmp_path / "fixes.rttm", "talk", *turns),
        transcript=tmp_path / "words.json",
    )
    assert [(s.speaker, s.text) for s in expected.segments] == [("Ann", "Hello."), ("Bo", "Hi.")]
    with talk.open("rb") as file:
        in_memory = {
            "speech": [(0.25, 6.25)],
            "corrections": iter(turns),
            "transcript": iter([segment]),
        }
        result = floorholder.diarize(file, **in_memory)
        assert not file.closed
    assert result == expected
    assert [path.name for path in result.write(tmp_path)] == ["talk.rttm", "talk.speakers.txt"]
    assert floorholder.diarize(talk, speech=[]).turns == []


def test_clips_in_memory_enroll_the_voice_of_files(tmp_path, segmenter_file):
    def enroll_vectors(audio, **options):
        files = floorholder.enroll("Ann", audio, tmp_path / "voices", **options)
        return [json.loads(file.read_text())["vector"] for file in files]

    clip, (samples, turns) = save_audio(tmp_path / "ann.wav", ANN), make_dialogue(ANN)
    clips = [clip.read_bytes(), {"waveform": samples, "sample_rate": 16000}]
    assert (
        enroll_vectors(clips)
        == enroll_vectors(clip) * 2
        == enroll_vectors(samples, sample_rate=16000) * 2
    )
    labels = save_rttm(tmp_path / "ann.rttm", "ann", *turns)
    assert enroll_vectors(clips[0], rttm=turns, speaker=ANN) == enroll_vectors(
        clip, rttm=labels, speaker=ANN
    )
    with pytest.raises(InputError, match="name must be a str"):
        floorholder.enroll(7, clip, os.devnull)
