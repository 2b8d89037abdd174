import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import floorholder
from dialogue import ANN, BOB, find_dominant_speakers, make_dialogue, save_audio
from floorholder import InputError
from floorholder.cli import main
from floorholder.common import progress
from floorholder.config.settings import Settings
from floorholder.models.loading import load_models


@pytest.fixture
def audio_path(tmp_path, segmenter_file):
    return save_audio(tmp_path / "my talk.wav", ANN, BOB, ANN, BOB)


def test_importing_the_package_imports_nothing_heavy():
    code = "import floorholder, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if name.startswith(("floorholder", "numpy"))] == ["floorholder"]
    assert all(getattr(floorholder, name) for name in floorholder.__all__)


@pytest.mark.parametrize("exclusive", ["false", "true"])
def test_the_call_writes_what_the_command_does(audio_path, tmp_path, exclusive):
    words = [{"word": " Hello", "start": 1, "end": 2}, {"word": " there", "start": 4, "end": 5}]
    segment = {"start": 1, "end": 5, "text": " Hello there", "words": words}
    transcript, formats = tmp_path / "words.json", "rttm,json,srt,html"
    transcript.write_text(json.dumps({"segments": [segment]}))
    options = ["--transcript", str(transcript), "--format", formats, "--exclusive", exclusive]
    assert main(["diarize", str(audio_path), "-o", str(tmp_path / "command"), *options]) == 0

    result = floorholder.diarize(
        audio_path, transcript=transcript, format=formats, exclusive=exclusive
    )
    assert [(s.speaker, s.text) for s in result.segments] == [
        ("speaker1", "Hello"),
        ("speaker2", "there"),
    ]
    assert result.rttm() == (tmp_path / "command/my_talk.rttm").read_text()
    paths = result.write(tmp_path / "call")
    assert len(paths) == 4
    assert all(
        path.read_bytes() == (tmp_path / "command" / path.name).read_bytes() for path in paths
    )
    assert result.write(tmp_path / "call", ["vtt"]) == [tmp_path / "call/my_talk.vtt"]


def test_samples_give_the_files_result(audio_path):
    samples, expected = make_dialogue(ANN, BOB, ANN, BOB)[0], floorholder.diarize(str(audio_path))
    assert isinstance(expected, floorholder.Diarization)
    assert floorholder.diarize(samples, 16000, recording="my_talk").rttm() == expected.rttm()
    stereo = (np.column_stack([samples, samples]).repeat(2, axis=0) * 32767).astype(np.int16)
    assert find_dominant_speakers(
        floorholder.diarize(stereo, 32000).turns, 4
    ) == find_dominant_speakers(expected.turns, 4)


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (np.zeros(9), {}, "give their sample_rate"),
        (np.zeros(9), {"sample_rate": 16000, "recording": "../x"}, "an id is a file name"),
        ("a.wav", {"sample_rate": 16000}, "states its own rate"),
        ("missing.wav", {}, "missing.wav: No such file"),
        (".", {}, "is a directory"),
        ("a.wav", {"num_speaker": 2}, "did you mean num_speakers"),
    ],
)
def test_invalid_input_raises_input_error(audio, options, cause):
    with pytest.raises(InputError, match=cause):
        floorholder.diarize(audio, config="paper", **options)


def test_a_batch_yields_the_valid_recordings_before_it_raises(audio_path, tmp_path):
    (tmp_path / "a.wav").touch()
    results = floorholder.diarize_all(tmp_path, link=True)
    assert next(results).speakers[0].name == "person1"
    with pytest.raises(InputError, match=r"a\.wav: the file is empty"):
        next(results)


def test_networks_are_loaded_once_whatever_the_options(segmenter_file):
    first, second = load_models(Settings()), load_models(Settings(num_speakers=2))
    assert first.features.segmenter is second.features.segmenter
    assert first.features.extractor is second.features.extractor


def test_calls_from_threads_agree_and_leave_blas_as_it_was(audio_path):
    expected = floorholder.diarize(audio_path).turns
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        assert [result.turns for result in pool.map(floorholder.diarize, [audio_path] * 3)] == [
            expected
        ] * 3
        assert threadpool_info() == before


def test_progress_reaches_a_function_or_a_bar(audio_path, monkeypatch, capsys):
    calls = []
    floorholder.diarize(audio_path, progress=lambda *seconds: calls.append(seconds))
    assert calls == [(13.5, 13.5)]
    monkeypatch.setattr(progress, "DELAY", 0)
    floorholder.diarize(audio_path)
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    floorholder.diarize(audio_path)
    assert "14/14 s of audio" in capsys.readouterr().err
