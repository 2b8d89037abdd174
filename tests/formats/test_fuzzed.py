"""Damaged input gives a result or an InputError. tests/fuzz.py searches much further."""

import contextlib
import json
import os

import pytest

from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_TEXT_BYTES
from parsers import PARSERS

INVALID_VALUES = [
    None,
    True,
    -1,
    1e308,
    10**400,
    float("nan"),
    "",
    "x",
    "\ud800",
    [],
    [[]],
    {},
    {"": 0},
]
MANY_ROLES = {**json.loads(PARSERS["roles.json"][1]), "roles": dict.fromkeys(range(700))}
TEXT_FORMATS = [
    name for name in PARSERS if name.endswith(("rttm", "uem", "srt", "json", "Grid", "conf"))
]


@pytest.fixture
def parse_content(tmp_path):
    def parse_content(name, content):
        (tmp_path / name).write_bytes(content)
        return PARSERS[name][0](tmp_path / name)

    return parse_content


def generate_mutations(node):
    """The document with each node, in turn, replaced by each of INVALID_VALUES."""
    yield from INVALID_VALUES
    if isinstance(node, dict):
        yield from ({**node, key: new} for key in node for new in generate_mutations(node[key]))
    elif isinstance(node, list) and node:
        yield from ([new, *node[1:]] for new in generate_mutations(node[0]))


@pytest.mark.parametrize("name", PARSERS)
def test_truncated_file_parses_or_raises_input_error(parse_content, name):
    content = PARSERS[name][1]
    assert parse_content(name, content)
    for length in range(0, len(content), 1 + len(content) // 100):
        with contextlib.suppress(InputError):
            parse_content(name, content[:length])


@pytest.mark.parametrize("name", [name for name in PARSERS if name.endswith(".json")])
def test_json_with_wrong_type_parses_or_raises_input_error(parse_content, name):
    rejected_count = 0
    for document in generate_mutations(json.loads(PARSERS[name][1])):
        try:
            parse_content(name, json.dumps(document).encode())
        except InputError as error:
            rejected_count += 1
            assert name in str(error) or "gram.arpa" in str(error)
    assert rejected_count


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("whisper.json", b"[" * 100_000, "nested too deeply"),
        ("counter.json", b"9" * 5000, "too many digits"),
        ("a.srt", b"1\n00:00:01,000 --> " + b"9" * 400 + b":00:04,000\nHi\n", "2: past the limit"),
        ("a.srt", b"1\n00:00:01,000 - 00:00:04,000\nHi\n", "2: expected times like"),
        ("a.rttm", b"SPEAKER a 1 1 2 <NA> <NA> Speaker 1\n", "cannot hold a space"),
        ("a.rttm", b"SPEAKER a 1 1 2 <NA> <NA> Ann E <NA>\n", "cannot hold a space"),
        ("roles.json", json.dumps(MANY_ROLES).encode(), "2 to 32 roles"),
    ],
    ids=range(7),
)
def test_malformed_input_error_names_cause(parse_content, name, content, cause):
    with pytest.raises(InputError, match=cause):
        parse_content(name, content)


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_oversized_file_is_rejected(tmp_path, name):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        PARSERS[name][0](tmp_path / name)


@pytest.mark.parametrize("name", ["a.rttm", "a.uem", "roles.tsv", "a.srt", "a.vtt", "a.TextGrid"])
@pytest.mark.parametrize("line_ending", [b"\r\n", b"\r\r\n", b"\r"])
def test_line_endings_are_equivalent(parse_content, name, line_ending):
    content = PARSERS[name][1]
    assert parse_content(name, content.replace(b"\n", line_ending)) == parse_content(name, content)
