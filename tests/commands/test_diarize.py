import csv
import io
import json
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import soundfile

from dialogue import ANN, BOB, CY, save_audio, save_rttm
from floorholder.cli import main
from floorholder.common import scheduler
from floorholder.pipeline import batch

RECIPE_EXTRA = (
    "kaldiio sklearn_crfsuite pycrfsuite soundfile pandas matplotlib pyroomacoustics torch"
)
AUDITED_MAIN = """
import sys
from floorholder.cli import main

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("network", flush=True)
        raise OSError("no network")

sys.addaudithook(refuse)
status = main(sys.argv[1:])
print(*sys.modules)
sys.exit(status)
"""


@pytest.fixture(autouse=True)
def talks(tmp_path, monkeypatch, segmenter_file):
    monkeypatch.chdir(tmp_path)
    casts = {"007": (ANN, BOB), "b": (BOB,), "c": (CY, ANN, CY), "d": (ANN,)}
    return {name: save_audio(Path(f"talks/{name}.wav"), *cast) for name, cast in casts.items()}


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).glob("[!.]*")}


def test_bad_recordings_are_named_and_the_others_finish(caplog):
    Path("talks/broken.wav").write_text("not audio")
    soundfile.write("talks/quiet.wav", np.zeros(0), 16000)
    assert main(["diarize", "talks", "missing.mp3", "-o", "out"]) == 1
    broken, missing, summary = (r.getMessage() for r in caplog.records if r.levelname == "ERROR")
    assert broken.startswith("talks/broken.wav: not audio")
    assert missing == "missing.mp3: No such file or directory"
    assert summary == "2 of 7 recordings failed"
    files = read_files("out")
    assert files.pop("quiet.rttm") == b""
    table = csv.DictReader(files.pop("turn-taking.csv").decode().splitlines())
    assert {row["recording"] for row in table} == {"007", "b", "c", "d", "quiet"}
    assert sorted(name for name in files if files[name]) == [
        "007.rttm",
        "b.rttm",
        "c.rttm",
        "d.rttm",
    ]


def test_an_output_that_cannot_be_written_costs_no_other(caplog):
    assert main(["diarize", "talks", "-o", "talks/b.wav/out"]) == 1
    assert "talks/b.wav is not a writable directory" in caplog.text
    Path("out/b.rttm").mkdir(parents=True)
    assert main(["diarize", "talks/b.wav", "talks/d.wav", "-o", "out"]) == 1
    assert "b: out/b.rttm: Is a directory" in caplog.messages
    assert Path("out/d.rttm").read_text()


def test_results_depend_on_neither_the_cores_nor_the_batch(monkeypatch):
    for cores in 1, 3:
        monkeypatch.setattr(scheduler, "count_usable_cores", lambda cores=cores: cores)
        assert main(["diarize", "talks", "-o", f"out{cores}", "--format", "rttm,json"]) == 0
    assert read_files("out1") == read_files("out3")
    assert main(["diarize", "talks/c.wav", "-o", "one"]) == 0
    assert read_files("one") == {"c.rttm": read_files("out1")["c.rttm"]}


def test_long_recordings_run_alone_and_are_not_kept(monkeypatch):
    real, results, alive = batch.diarize_recording, [], []

    def track_results(*arguments):
        alive.append(sum(reference() is not None for reference in results))
        results.append(lambda: "running")
        result = real(*arguments)
        results[-1] = weakref.ref(result.posteriors)
        return result

    monkeypatch.setattr(scheduler, "MAX_CONCURRENT_SECONDS", 2)
    monkeypatch.setattr(batch, "diarize_recording", track_results)
    assert main(["diarize", "talks", "-o", "out", "--link", "true"]) == 0
    assert alive == [0, 0, 0, 0]


def test_tables_give_each_recording_its_count_and_unused_ids_are_named(caplog):
    Path("counts").write_text("007 3\nb 1\nc 2\nz 2\n")
    save_rttm(Path("fixes.rttm"), "y", (0, 1, "Ann"))
    options = ["--reco2num-spk", "counts", "--corrections", "fixes.rttm"]
    assert main(["diarize", "talks", "-o", "out", *options]) == 1
    assert caplog.messages == [
        "counts: not used for any recording: z",
        "fixes.rttm: not used for any recording: y",
        "d: counts: has no line for d",
        "1 of 4 recordings failed",
    ]
    assert len({line.split()[7] for line in read_files("out")["007.rttm"].splitlines()}) == 3


def test_no_network_and_no_recipe_extra_once_the_segmenter_is_cached():
    assert main(["diarize", "talks/b.wav", "-o", "first"]) == 0
    arguments = [sys.executable, "-c", AUDITED_MAIN, "diarize", "/dev/stdin", "-o", "out"]
    audio = Path("talks/b.wav").read_bytes()
    ran = subprocess.run(arguments, input=audio, capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")
    forbidden = {"network", "huggingface_hub", "tqdm", *RECIPE_EXTRA.split()}
    assert not forbidden & set(ran.stdout.decode().split())
    assert read_files("out")["stdin.rttm"].replace(b"stdin", b"b") == read_files("first")["b.rttm"]


def test_an_unexpected_error_costs_no_other_recording(monkeypatch, caplog):
    real = batch.diarize_recording
    monkeypatch.setattr(
        batch, "diarize_recording", lambda n, *rest: 1 / (n != "b") and real(n, *rest)
    )
    assert main(["diarize", "talks", "-o", "out"]) == 1
    assert caplog.messages[0].startswith("b: a fault in floorholder (ZeroDivisionError")
    assert sorted(path.stem for path in Path("out").glob("*.rttm")) == ["007", "c", "d"]


def test_a_recording_that_now_fails_leaves_no_result_to_be_scored():
    assert main(["diarize", "talks/b.wav", "talks/d.wav", "-o", "out"]) == 0
    Path("talks/b.wav").write_text("not audio")
    assert main(["diarize", "talks/b.wav", "talks/d.wav", "-o", "out"]) == 1
    assert [path.name for path in Path("out").glob("*.rttm")] == ["d.rttm"]
    assert "\nb," not in Path("out/turn-taking.csv").read_text()


def test_names_are_utf8_in_any_locale_and_need_not_be_text():
    Path("talks/b.wav").rename("réunion.wav")
    Path("talks/d.wav").rename(latin := os.fsdecode(b"caf\xe9.wav"))
    command = [Path(sys.executable).with_name("floorholder"), "diarize", "réunion.wav", latin]
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([*command, "-o", "out", "--format", "json"], env=ascii_only, check=True)
    for recording, audio in {"réunion": "réunion.wav", "caf\ufffd": latin}.items():
        assert json.loads(read_files("out")[f"{recording}.json"])["audio"] == audio


def test_mistyped_path_leaves_the_exports_unchanged():
    assert main(["diarize", "talks/b.wav", "-o", "out", "--format", "rttm,txt"]) == 0
    before = read_files("out")
    assert main(["diarize", "tlaks/b.wav", "-o", "out"]) == 1
    assert read_files("out") == before


def test_dash_is_standard_input_and_output(monkeypatch, capsysbinary, caplog):
    assert main(["diarize", "talks/b.wav", "-o", "out"]) == 0
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("talks/b.wav").read_bytes()))
    )
    assert main(["diarize", "-", "-o", "-"]) == 0
    assert capsysbinary.readouterr().out.replace(b"stdin", b"b") == read_files("out")["b.rttm"]
    assert not Path("-").exists()
    for arguments in (
        ["-", "talks"],
        ["talks", "--format", "json"],
        ["talks/b.wav", "--format", "wav"],
    ):
        assert main(["diarize", *arguments, "-o", "-"]) == 1
    assert ["only AUDIO" in caplog.text, "only with --format rttm" in caplog.text] == [True, True]
