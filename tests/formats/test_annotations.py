import pytest
from pympi.Elan import Eaf

from floorholder.common.errors import InputError
from floorholder.formats.annotations import read_annotation
from floorholder.formats.eaf import format_eaf
from floorholder.formats.textgrid import format_textgrid
from floorholder.turns import Turn

# Praat's short form, with a point tier that holds no turns.
SHORT = """File type = "ooTextFile"
Object class = "TextGrid"

0\n9\n<exists>\n2
"IntervalTier"\n"Zoë Lee"\n0\n9\n3\n0\n1.5\n""\n1.5\n4\n"x"\n4\n9\n" "
"TextTier"\n"bell"\n0\n9\n1\n2\n"ding"
"""


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le", "utf-8"])
@pytest.mark.parametrize("text", [SHORT, format_textgrid({"Zoë Lee": [(1.5, 4, "x")]}, 9)])
def test_textgrids_as_praat_saves_them(tmp_path, encoding, text):
    path = tmp_path / "a.TextGrid"
    path.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode(encoding))
    assert read_annotation(path, "a") == [Turn(1.5, 4, "Zoë Lee")]


def test_labels_name_the_speakers_on_a_shared_tier(tmp_path):
    path = tmp_path / "a.textgrid"
    path.write_text(format_textgrid({"Speaker": [(1, 2, "Ann"), (2, 3, "Bo")]}, 9))
    assert read_annotation(path, "a") == [Turn(1, 2, "Ann"), Turn(2, 3, "Bo")]


def test_eaf_participants_name_tiers_and_dependent_tiers_are_skipped(tmp_path):
    document = Eaf()
    document.add_tier("utterance@A", part="Ann")
    document.add_tier("words@A", parent="utterance@A")
    document.add_annotation("utterance@A", 1000, 2500)
    document.add_annotation("words@A", 1000, 1200, "so")
    document.to_file(tmp_path / "a.eaf")
    assert read_annotation(tmp_path / "a.eaf", "a") == [Turn(1, 2.5, "Ann")]


@pytest.mark.parametrize("plural", ["", "s"])
def test_an_aligners_tiers_are_one_person_and_its_pauses_are_no_speech(tmp_path, plural):
    tiers = {
        f"Ann Lee - phone{plural}": [(1, 1.5, "S"), (1.5, 2, "OW1"), (3, 4, "sp")],
        f"Ann Lee - word{plural}": [(1, 2, "SO"), (2, 3, "YES"), (3, 4, "sp"), (4, 5, "{NS}")],
        "Bo - Cy": [(6, 7, "x")],
        "notes": [(0, 9, "noisy")],
    }
    (path := tmp_path / "a.TextGrid").write_text(format_textgrid(tiers, 9))
    assert read_annotation(path, "a") == [Turn(1, 3, "Ann Lee"), Turn(6, 7, "Bo - Cy")]


def test_aclews_housekeeping_is_nobody_and_a_license_needs_no_url(tmp_path):
    tiers = {name: [(1, 2, "x")] for name in ("CHI", "code", "code_num", "context", "on_off")}
    text = format_eaf(tiers, None).replace("<HEADER", "<LICENSE>CC BY</LICENSE><HEADER")
    (path := tmp_path / "a.eaf").write_text(text)
    assert read_annotation(path, "a") == [Turn(1, 2, "CHI")]


def test_rttm_gives_only_its_recording(tmp_path):
    path = tmp_path / "all.rttm"
    path.write_text("".join(f"SPEAKER {r} 1 1 2 <NA> <NA> {r}1 <NA> <NA>\n" for r in "ab"))
    assert read_annotation(path, "b") == [Turn(1, 3, "b1")]


@pytest.mark.parametrize("name", ["a.TextGrid", "a.eaf"])
@pytest.mark.parametrize("content", [b"", b"<html>", b"ooBinaryFile\x08TextGrid\xc0\xff", None])
def test_broken_files_are_named(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_annotation(tmp_path / name, "a")


LONG = format_textgrid({"Ann": [(1, 2, "x"), (3, 4, 'say "5"')], "Bo": [(2, 3, "x")]}, 9)


def test_two_tiers_may_be_one_person_and_blank_lines_do_no_harm(tmp_path):
    path = tmp_path / "a.TextGrid"
    path.write_text(LONG.replace('"Bo"', '"Ann"').replace("\n", "\n\n").replace("= 1 ", "= 1e0 "))
    assert read_annotation(path, "a") == [Turn(start, start + 1, "Ann") for start in (1, 2, 3)]


def test_a_textgrid_cut_off_at_any_line_is_refused(tmp_path):
    lines = LONG.rstrip().split("\n")
    for count in range(len(lines)):
        (tmp_path / "a.TextGrid").write_text("\n".join(lines[:count]))
        with pytest.raises(InputError, match="cut off"):
            read_annotation(tmp_path / "a.TextGrid", "a")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("xmin = 1 ", "xmin = 1,5 ", "a.TextGrid:20: expected a number"),
        ("xmin = 1 ", "xmin = -1 ", "a turn from -1 to 2 s"),
        ("xmax = 4 ", "xmax = 1e300 ", "a turn from 3 to 1e"),
        ("size = 2 ", "size = 1 ", "more than the 'size'"),
    ],
)
def test_errors_in_a_textgrid_are_named(tmp_path, old, new, cause):
    (tmp_path / "a.TextGrid").write_text(LONG.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_annotation(tmp_path / "a.TextGrid", "a")
