"""Speaker identification and linking: `enroll`, `--voices` and `--link`."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from dialogue import ANN, BOB, CY, find_dominant_speakers, make_dialogue, save_audio, save_rttm
from floorholder.cli import main
from floorholder.formats.rttm import read_rttms


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, segmenter_file):
    monkeypatch.chdir(tmp_path)
    save_audio(Path("ann.wav"), ANN, seconds=10, part="train")
    save_audio(Path("talks/a.wav"), BOB, ANN, seconds=6)


def diarize_talks(*options):
    assert main(["diarize", "talks", "-o", "out", *options]) == 0
    return {
        name: find_dominant_speakers(turns, 2, seconds=6)
        for name, turns in read_rttms("out").items()
    }


def test_only_enrolled_speaker_is_identified():
    save_audio(Path("cy.wav"), CY, seconds=10, part="train")
    assert main(["enroll", "=Zoë  O'Neil/..", "ann.wav", "--voices", "voices"]) == 0
    assert main(["enroll", "Cy", "cy.wav", "--voices", "voices"]) == 0
    assert diarize_talks("--voices", "voices", "--format", "rttm,txt") == {
        "a": ["speaker1", "=Zoë_O'Neil/.."]
    }
    assert "=Zoë O'Neil/.." in Path("out/a.txt").read_text(encoding="utf-8")


def test_enroll_from_labeled_recording(caplog):
    save_audio(Path("m.wav"), BOB, ANN, BOB, ANN, seconds=5, part="train")
    save_rttm(Path("m.rttm"), "m", *make_dialogue(BOB, ANN, BOB, ANN, seconds=5, part="train")[1])
    options = ["m.wav", "--voices", "voices", "--rttm", "m.rttm"]
    assert main(["enroll", "Ann", *options]) == 1
    assert f"no speaker Ann; choose with --speaker among {BOB}, {ANN}" in caplog.text
    assert main(["enroll", "Ann", *options, "--speaker", ANN]) == 0
    assert main(["enroll", BOB, *options]) == 0
    assert diarize_talks("--voices", "voices") == {"a": [BOB, "Ann"]}


def test_enroll_only_adds_files_and_failure_adds_none(caplog):
    soundfile.write("silence.wav", np.zeros(32000), 16000)
    for _ in range(2):
        assert main(["enroll", "Ann", "ann.wav", "--voices", "voices"]) == 0
    [first_path] = Path("voices").iterdir()
    assert main(["enroll", "Bob", "ann.wav", "silence.wav", "--voices", "voices"]) == 1
    assert "silence.wav: 0.0 s of speech is too little" in caplog.text
    assert list(Path("voices").iterdir()) == [first_path]
    assert main(["enroll", "Bob", "ann.wav", "--voices", "voices"]) == 0
    assert "Bob sounds like Ann" in caplog.text
    assert main(["enroll", "Ann", "talks/a.wav", "--voices", "voices"]) == 0
    assert "a.wav: seems to hold several people" in caplog.text
    assert first_path.exists()
    assert len(list(Path("voices").iterdir())) == 3


@pytest.mark.parametrize("name", [" ", "speaker2", "person1", "a\x1bb", "\udce9"], ids=ascii)
def test_invalid_name_is_rejected(name):
    assert main(["enroll", name, "ann.wav", "--voices", "voices"]) == 1
    assert not Path("voices").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--voices", "missing"], " of voices; `floorholder enroll` makes one"),
        (["--voices", "talks"], "holds no voices"),
        (["--link", "true", "--config", "paper"], "the papers' system has none"),
    ],
)
def test_invalid_naming_options_fail_before_output(options, cause, caplog):
    assert main(["diarize", "talks", "-o", "out", *options]) == 1
    assert cause in caplog.text
    assert not Path("out").exists()


def test_link_gives_same_label_across_recordings():
    save_audio(Path("talks/b.wav"), ANN, CY, seconds=6, part="train")
    assert diarize_talks("--link", "true") == {
        "a": ["person1", "person2"],
        "b": ["person2", "person3"],
    }
    save_rttm(Path("fix.rttm"), "b", (1, 5, "Ann"))
    labels = diarize_talks("--link", "true", "--corrections", "fix.rttm")
    assert labels == {"a": ["person1", "Ann"], "b": ["Ann", "person3"]}  # nobody is renumbered


def test_name_threshold_controls_identification_and_near_miss_note(caplog):
    assert main(["enroll", "Ann", "ann.wav", "--voices", "voices"]) == 0
    outcomes = []
    for step in range(15):
        caplog.clear()
        [_, name] = diarize_talks(
            "--voices", "voices", "--name-threshold", f"{1 - 0.04 * step:.2f}"
        )["a"]
        outcomes.append((name, caplog.text.count("a: speaker2 may be Ann: see --name-threshold")))
        if name == "Ann":
            break
    assert outcomes[0] == ("speaker2", 0)
    assert outcomes[-2:] == [("speaker2", 1), ("Ann", 0)]


def test_name_threshold_controls_linking():
    save_audio(Path("talks/b.wav"), ANN, CY, seconds=6, part="train")
    assert diarize_talks("--link", "true", "--name-threshold", "1")["b"] == ["person3", "person4"]
