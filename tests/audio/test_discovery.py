import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from floorholder.audio.discovery import find_recordings, make_recording_id
from floorholder.common.errors import InputError


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a b/it's (the)\u00a0 [end].wav", "it's_(the)_[end]"),
        ("visit.2.wav", "visit.2"),
        ("réunion 会議.m4a", "réunion_会議"),
        ("007.flac", "007"),
        ("1.0.wav", "1.0"),
        ("#12.wav", "#12"),
        (".a.wav", "_a"),
        (os.fsdecode(b"caf\xe9.wav"), "caf\ufffd"),
    ],
)
def test_ids(name, expected):
    assert make_recording_id(name) == expected


def test_a_directory_gives_its_recordings_at_every_depth(tmp_path, caplog):
    create_files(tmp_path, "b.WAV", "day/a.mp4", "a.json", "._b.wav", ".trash/c.wav", "notes")
    soundfile.write(tmp_path / "take", np.zeros(100), 8000, format="WAV")
    (tmp_path / "day" / "loop").symlink_to(tmp_path)
    assert list(find_recordings([tmp_path, tmp_path / "day/../b.WAV"]).items()) == [
        ("a", tmp_path / "day/a.mp4"),
        ("b", tmp_path / "b.WAV"),
        ("take", tmp_path / "take"),
    ]
    assert caplog.messages == [f"not audio, so skipped: {tmp_path / 'notes'}"]


def test_namesakes_are_told_apart_by_their_directories(tmp_path):
    names = ["mon/zoom/audio.m4a", "tue/zoom/audio.m4a", "x/A.wav", "y/a.wav", "z/other.wav"]
    create_files(tmp_path, *names)
    ids = ["mon-zoom-audio", "tue-zoom-audio", "x-A", "y-a", "other"]
    assert find_recordings([tmp_path]) == {i: tmp_path / n for i, n in zip(ids, names, strict=True)}


def test_namesakes_in_one_directory_keep_their_extensions(tmp_path):
    create_files(tmp_path, "zoom.m4a", "zoom.mp4", "x/a.wav", "y/a.wav", "x-a.wav")
    ids = {"zoom.m4a", "zoom.mp4", "x-a", "y-a", f"{tmp_path.name}-x-a"}
    assert find_recordings([tmp_path]).keys() == ids


def test_names_that_cannot_be_told_apart_are_an_error(tmp_path):
    create_files(tmp_path, "a b.wav", "a_b.wav")
    with pytest.raises(InputError, match="would have the same id"):
        find_recordings([tmp_path])


def test_a_missing_file_is_kept_so_that_its_batch_goes_on():
    assert find_recordings(["no such.wav"]) == {"no_such": Path("no such.wav")}


def test_a_directory_without_recordings_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no audio or video files"):
        find_recordings([tmp_path])
