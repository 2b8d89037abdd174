import math
from pathlib import Path

import pytest

from floorholder.common.errors import InputError
from libs.kaldi import data_directory
from libs.kaldi.data_directory import Segment

SEGMENTS = {"b-1": Segment("b", 0, 1.5), "A-2": Segment("A", 3, 4), "A-1": Segment("A", 1, 2)}


@pytest.fixture
def directory(tmp_path):
    audio = {"b": Path("/x/b c.wav"), "A": Path("/x/é.wav")}
    speakers = {name: name[0] for name in SEGMENTS}
    for name, text in data_directory.format_data_dir(audio, SEGMENTS, speakers).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def test_formatted_directory_validates_and_round_trips(directory):
    data_directory.validate_data_dir(directory)
    recordings = data_directory.read_table(directory / "wav.scp")
    assert [entry.value for entry in recordings.values()] == ["/x/é.wav", "/x/b c.wav"]
    assert data_directory.read_segments(directory / "segments", recordings) == SEGMENTS
    assert (directory / "spk2utt").read_text() == "A A-1 A-2\nb b-1\n"


def test_read_segments_accepts_bom_crlf_and_tabs(tmp_path):
    (tmp_path / "segments").write_bytes(b"\xef\xbb\xbfu\t007  0 -1\r\n\r\n  t 007\t1 2.5")
    assert data_directory.read_segments(tmp_path / "segments", {"007": ""}) == {
        "u": Segment("007", 0, math.inf),
        "t": Segment("007", 1, 2.5),
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("u a 2 3", "u is already at"),
        ("v z 0 1", "z is not in wav.scp"),
        ("v a 2 2", "not after start"),
        ("v a 0 -2", "negative"),
        ("v a 0 1e30", "past the limit"),
        ("v a 0 nan", "not a number"),
        ("v a 0", "expected"),
        ("v", "nothing follows"),
    ],
)
def test_invalid_segment_error_names_its_line(tmp_path, line, message):
    (tmp_path / "segments").write_text(f"u a 0 1\n{line}\n")
    with pytest.raises(InputError, match=f"segments:2: .*{message}"):
        data_directory.read_segments(tmp_path / "segments", {"a": ""})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wav.scp", "b x\nA y\n", "not sorted"),
        ("wav.scp", "A y\r\nb x\r\n", "Windows line ends"),
        ("wav.scp", "A y\nb x", "newline"),
        ("wav.scp", "A y\nb x\nc z\n", "c has no segment"),
        ("segments", "A-1 A 0 -1\nA-2 A 3 4\nb-1 b 0 1\n", "not -1"),
        ("utt2spk", "A-1 A\nA-2 A\n", "b-1 is missing"),
        ("utt2spk", "A-1 A x\nA-2 A\nb-1 b\n", "expected"),
        ("utt2spk", "A-1 b\nA-2 A\nb-1 b\n", "not sorted by speaker"),
        ("spk2utt", "A A-1\nb b-1\n", "not A's utterances"),
        ("reco2dur", "A 1\nb 2\nc 3\n", "c is in no other file"),
    ],
)
def test_validation_names_the_file_and_the_mismatch(directory, name, text, message):
    (directory / name).write_bytes(text.encode())
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        data_directory.validate_data_dir(directory)
