import random

import pytest

from floorholder.common.errors import InputError
from floorholder.formats.rttm import format_rttm, read_rttm, read_rttms
from floorholder.turns import Turn

LINE = "SPEAKER a 1 0.1 0.2 <NA> <NA> ann <NA> <NA>\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "a.rttm").write_bytes(text.encode())
        return read_rttm(tmp_path / "a.rttm")

    return read_text


def test_speaker_lines_are_read_loosely_and_the_rest_skipped(read, caplog):
    assert read(
        "\ufeff;; a comment\r\n"
        "SPKR-INFO 007 1 <NA> <NA> <NA> unknown NA <NA>\r\n\r\n"
        "SPEAKER\t007\t0\t5\t1e0\t<NA>\t<NA>\tNA\r\n"
        "  speaker  007 1 0.1 0.2 <NA> <NA> Zoë 0.9\r\n"
        "SPEAKER 1.0 1 3 0 <NA> <NA> 1.0 <NA> <NA>"
    ) == {"007": [Turn(0.1, 0.3, "Zoë"), Turn(5, 6, "NA")], "1.0": [Turn(3, 3, "1.0")]}
    assert not caplog.records


def test_a_line_of_no_known_type_is_mentioned(read, caplog):
    assert read("My labels\n" + LINE) == read(LINE)
    assert "a.rttm:1: not an RTTM line" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.2", "-0.2", "duration -0.2 is negative"),
        ("0.1", "-1", "onset -1 is negative"),
        ("0.1", "0,1", "onset '0,1' is not a number"),
        ("0.1", "nan", "not a number"),
        ("0.2", "<NA>", "not a number"),
        ("0.2", "inf", "limit of 24 hours"),
        ("0.1", "1e12", "limit of 24 hours"),
        ("0.1 0.2", "86000 86000", "limit of 24 hours"),
        (" ann <NA> <NA>", "", "not 7"),
        ("ann", "ann lee", "cannot hold a space"),
        ("ann <NA> <NA>", "ann lee <NA>", "cannot hold a space"),
        ("a 1 0.1 0.2 <NA> <NA> ann <NA>", "a 2 1 0.1 0.2 <NA> <NA> 3", "cannot hold a space"),
        (" ", ",", "separated by spaces"),
        ("\n", LINE, "too many fields"),
    ],
)
def test_a_bad_line_is_an_error_with_its_number(read, old, new, cause):
    with pytest.raises(InputError, match=rf"a\.rttm:2: .*{cause}"):
        read(LINE + LINE.replace(old, new))


def test_another_format_is_not_taken_for_an_empty_rttm(read):
    assert read("") == {}
    with pytest.raises(InputError, match="not RTTM"):
        read("a 1 0 10\n")


def test_a_label_for_each_turn_is_refused(read):
    with pytest.raises(InputError, match="limit of 1000 speakers"):
        read("".join(LINE.replace("ann", str(number)) for number in range(1001)))


def test_round_trip(read):
    rng = random.Random(0)
    spans = [sorted(rng.sample(range(86_400_000), 2)) for _ in range(2000)]
    turns = [Turn(a / 1000, b / 1000, rng.choice(["é", "007", "<b>", "#"])) for a, b in spans]
    assert read(format_rttm("visit.2", turns)) == {"visit.2": sorted(turns)}


def test_written_turns_still_touch_and_names_stay_one_field():
    assert format_rttm("a", [Turn(1.0006, 2, "b", 0.5), Turn(0.0004, 1.0006, "Ann Lee")]) == (
        "SPEAKER a 1 0.000 1.001 <NA> <NA> Ann_Lee <NA> <NA>\n"
        "SPEAKER a 1 1.001 0.999 <NA> <NA> b <NA> <NA>\n"
    )


def test_a_directory_holds_each_recording_once(tmp_path):
    with pytest.raises(InputError, match="no RTTM files"):
        read_rttms(tmp_path)
    (tmp_path / "a.rttm").write_text(LINE)
    (tmp_path / "a.json").write_text("{}")
    (tmp_path / "b.RTTM").write_text(LINE.replace(" a ", " b "))
    assert list(read_rttms(tmp_path)) == ["a", "b"]
    (tmp_path / "rttm").write_text(LINE)
    with pytest.raises(InputError, match=r"recording a is also in .*a\.rttm"):
        read_rttms(tmp_path)
