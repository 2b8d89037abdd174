"""One output directory under many results, many processes and kills."""

import csv
import os
import signal
import subprocess
import sys
import unicodedata
from itertools import count
from pathlib import Path

import pytest
import soundfile

import floorholder
from conversation import make_diarization
from dialogue import ANN, BOB, make_dialogue, save_audio, save_rttm
from floorholder.cli import main
from floorholder.config.settings import Settings
from floorholder.exports.output_directory import OutputDirectory
from floorholder.storage import manifest
from recipe_support import PAPER, ROOT, read_directory_contents

SETTINGS = Settings(format=("rttm", "csv"))
WRITER = """
import os, signal, sys
from pathlib import Path
from conversation import make_diarization
from floorholder.exports.output_directory import OutputDirectory
from floorholder.config.settings import Settings

def write_speaker(directory, speaker, names):
    for name in names:
        output = OutputDirectory(Path(directory), {name: None}, Settings(format=("rttm", "csv")))
        output.write(make_diarization([(1, 3, speaker, 0.9)], recording=name))
        output.close(with_table=True)

def kill_at(remaining):
    def hook(event, _):
        nonlocal remaining
        remaining -= event in ("os.rename", "os.remove")
        if not remaining and event != "os.kill":
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)
"""


def start_writer(code, *arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    return subprocess.Popen([sys.executable, "-c", WRITER + code, *map(str, arguments)], env=env)


def write_speaker(directory, speaker, name):
    output = OutputDirectory(directory, {name: None}, SETTINGS)
    output.write(make_diarization([(1, 3, speaker, 0.9)], recording=name))
    output.close(with_table=True)


def read_table(directory):
    with (directory / "turn-taking.csv").open(encoding="utf-8-sig") as file:
        return {row["recording"]: row["speaker"] for row in csv.DictReader(file)}


def test_processes_that_write_at_once_lose_no_row(tmp_path):
    code = "write_speaker(sys.argv[1], 'Ann', [sys.argv[2] + str(n) for n in range(15)])"
    writers = [start_writer(code, tmp_path, letter) for letter in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert set(read_table(tmp_path)) == {f"{letter}{n}" for letter in "abc" for n in range(15)}
    assert not list(tmp_path.glob("kept*"))


def test_a_kill_at_any_step_leaves_no_stale_table_and_no_file_unknown(tmp_path):
    code = "kill_at(int(sys.argv[2])); write_speaker(sys.argv[1], 'Bo', ['a'])"
    for step in count(1):
        directory = tmp_path / str(step)
        for name in "ab":
            write_speaker(directory, "Ann", name)
        status = start_writer(code, directory, step).wait()
        if (directory / "turn-taking.csv").exists():
            assert read_table(directory)["a"] == (directory / "a.rttm").read_text().split()[7]
        write_speaker(directory, "Cy", "a")
        assert read_table(directory) == {"a": "Cy", "b": "Ann"}
        assert not [*directory.glob("kept*"), *directory.glob(".*.partial")]
        if status != -signal.SIGKILL:
            break
    assert (status, step > 4) == (0, True)


@pytest.fixture(scope="module")
def samples():
    """Two recordings of one length."""
    return [make_dialogue(*speakers, seconds=2)[0] for speakers in [(ANN, BOB), (BOB, ANN)]]


def test_ten_times_the_results_cost_ten_times_the_work(tmp_path, samples, monkeypatch):
    result, work = floorholder.diarize(samples[0], 16000, system="paper"), count()

    def wrap_counter(function):
        return lambda *arguments: (next(work), function(*arguments))[1]

    for name in ("_parse_entry", "compute_file_digest"):  # a line of the manifest, and a file
        monkeypatch.setattr(manifest, name, wrap_counter(getattr(manifest, name)))

    def count_operations(results):
        directory, before = tmp_path / str(results), next(work)
        write_speaker(directory, "Ann", "first")  # so that there is a table to keep up
        for number in range(results):
            for item in result, result._with_overlap:
                object.__setattr__(item, "recording", f"r{number}")
            result.write(directory)
        return next(work) - before

    assert count_operations(200) < 13 * count_operations(20)


def read_texts(directory, pattern):
    return sorted(path.read_text() for path in directory.rglob(pattern))


def test_other_samples_of_the_same_length_replace_nothing(tmp_path, samples):
    written = []
    for item in [*samples, samples[1]]:
        result = floorholder.diarize(item, 16000, system="paper", format="json")
        written.append(result.write(tmp_path)[0].read_text())
    assert read_texts(tmp_path, "*.json") == sorted(written[:2])


@pytest.mark.parametrize("way", ["standard input", "renamed"])
def test_another_recording_under_the_same_name_replaces_nothing(tmp_path, samples, way):
    path, out, written = tmp_path / "a.wav", tmp_path / "out", []
    for item in samples:
        soundfile.write(path, item, 16000)
        source = path if way == "renamed" else "/dev/stdin"
        command = [Path(sys.executable).with_name("floorholder"), "diarize", source, "-o", out]
        subprocess.run([*command, *PAPER, "--format", "json"], input=path.read_bytes(), check=True)
        written.append(next(out.glob("*.json")).read_text())
    assert read_texts(out, "*.json") == sorted(written)


def test_no_file_holds_an_absolute_path(tmp_path):
    talk = save_audio(tmp_path / "secret home" / "audio" / "talk.wav", ANN, BOB, seconds=2)
    fixed = save_rttm(talk.parents[1] / "fixed.rttm", "talk", (0, 1, "Ann"))
    (words := fixed.with_name("talk.ctm")).write_text("talk 1 0.2 0.5 hello\n")
    out, formats = fixed.with_name("out"), "rttm,json,csv,txt,srt,vtt,textgrid,eaf,html"
    options = ["-o", out, "--format", formats, "--corrections", fixed, "--transcript", words]
    assert main(list(map(str, ["diarize", talk, *options, *PAPER]))) == 0
    assert len(read_directory_contents(out)) > 10
    assert [
        name for name, content in read_directory_contents(out).items() if b"secret" in content
    ] == []


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_ids_match_whatever_their_normalization(tmp_path, capsys, on_disk, typed):
    file, name = (unicodedata.normalize(form, "réunion") for form in (on_disk, typed))
    talk, out = save_audio(tmp_path / f"{file}.wav", ANN, BOB, seconds=2), tmp_path / "out"
    for directory in ("words", "fixed"):
        (tmp_path / directory).mkdir()
    (tmp_path / "counts").write_text(f"{name} 2\n", "utf-8")
    (tmp_path / f"words/{name}.ctm").write_text(f"{name} 1 0.2 0.5 bonjour\n", "utf-8")
    (tmp_path / f"fixed/{name}.rttm").write_text(f"SPEAKER {name} 1 0 1 <NA> <NA> Zoe\n", "utf-8")
    named = {"--reco2num-spk": "counts", "--transcript": "words", "--corrections": "fixed"}
    options = [f"{option}={tmp_path / value}" for option, value in named.items()]
    assert main(["diarize", str(talk), "-o", str(out), "--format=rttm,txt", *options, *PAPER]) == 0
    assert "Zoe: bonjour" in (out / "réunion.txt").read_text("utf-8")
    (tmp_path / "uem").write_text(f"{name} 1 0 1\n", "utf-8")
    assert main(["score", str(tmp_path / "fixed"), str(out), "--uem", str(tmp_path / "uem")]) == 0
    assert capsys.readouterr().out.split()[-2:] == ["0.00", "0.00"]
