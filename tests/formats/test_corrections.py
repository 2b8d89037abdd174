import pytest

from floorholder.common.errors import InputError
from floorholder.formats.corrections import Corrections, Voice, WordEdit, read_corrections
from floorholder.formats.rttm import read_rttm
from floorholder.turns import Turn

SAVED = """\
;; floorholder corrections, version 1
;; floorholder voice talk speaker1 1.000 5.000 20.000 2.500
;; floorholder name talk speaker1 Zoë Park
;; floorholder voice talk speaker2
;; floorholder gone talk speaker2
SPEAKER talk 1 7.000 1.000 <NA> <NA> Zoë_Park <NA> <NA>
SPEAKER talk 1 8.000 1.000 <NA> <NA> speaker1 <NA> <NA>
;; floorholder removed talk speaker2 7.000 2.000
;; floorholder kept talk Zoë_Park 6.000 0.500
;; floorholder words talk Zoë_Park 7.100 0.700 ["a b","a ;; \\"c\\""]
;; floorholder said talk Zoë_Park 7.100 0.700 a ;; "c"
;; floorholder name other speaker1 Bo
;; floorholder found these by itself
"""


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, recording="talk"):
        (tmp_path / "c.rttm").write_bytes(text.encode())
        return read_corrections(tmp_path / "c.rttm", recording)

    return read_text


@pytest.mark.parametrize("text", [SAVED, "\ufeff" + SAVED.replace("\n", " \r\n\r\n")])
def test_every_kind_of_line(read_text, text, tmp_path, caplog):
    name, new_text = "Zoë Park", 'a ;; "c"'
    assert read_text(text) == Corrections(
        (Turn(7, 8, name, 1), Turn(8, 9, name, 1)),
        (
            Voice("speaker1", name, ((1, 6), (20, 22.5))),
            Voice("speaker2", "speaker2", is_removed=True),
        ),
        (Turn(7, 9, "speaker2"),),
        (Turn(6, 6.5, name),),
        (WordEdit(7.1, 7.8, name, "a b", new_text), WordEdit(7.1, 7.8, name, new_text, new_text)),
    )
    assert read_text(text, "other") == Corrections(voices=(Voice("speaker1", "Bo"),))
    assert len(read_rttm(tmp_path / "c.rttm")["talk"]) == 2 and not caplog.messages


def test_a_file_of_the_first_release_has_only_turns(read_text):
    saved = "SPEAKER talk 1 1.000 5.000 <NA> <NA> Zoë_Lee <NA> <NA>\n"
    assert read_text(saved) == Corrections((Turn(1, 6, "Zoë_Lee", 1),))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("corrections, version 3", "newer floorholder"),
        ("result talk 2027-01-01T00:00:00Z {}", "the saved result is damaged"),
        ("result talk today {}", "the saved result is damaged"),
        ("name talk speaker1", "too few fields"),
        ("voice talk speaker1 1", "an onset and a duration"),
        ("removed talk speaker1 1,5 2", "onset '1,5' is not a number"),
        ("words talk Ann 1 2 new text", "expected the words as"),
    ],
)
def test_a_damaged_line_is_named(read_text, line, cause):
    with pytest.raises(InputError, match=f"c.rttm:2: .*{cause}"):
        read_text(f"\n;; floorholder {line}\n")
