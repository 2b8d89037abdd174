"""NIST's CTM: `<recording> <channel> <start> <duration> <word> [<confidence>]`."""

import re
from pathlib import Path
from typing import NamedTuple

from floorholder.common.errors import InputError
from floorholder.formats.text import parse_seconds, read_lines, sanitize_field

_NOT_WORDS = {"@", "<eps>", "<sil>", "!sil", "<blank>"}
_CONFIDENCE = re.compile(r"[-+\d.,eE]+|<?NA>?")


class CtmWord(NamedTuple):
    start: float
    end: float
    word: str
    channel: str


def read_ctm(path: Path) -> dict[str, list[CtmWord]]:
    """Each recording's words in order of time. Of alternatives, the first is taken."""
    recordings: dict[str, list[CtmWord]] = {}
    block_line: int | None = None
    is_skipping = False
    for number, line in read_lines(path):
        fields = line.split()
        if line.startswith((";;", "#")):
            continue
        try:
            if len(fields) < 5:
                raise ValueError("expected <recording> <channel> <start> <duration> <word>")
            words, word = recordings.setdefault(sanitize_field(fields[0]), []), fields[4]
            if word.upper() in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
                if bool(block_line) == (word.upper() == "<ALT_BEGIN>"):
                    raise ValueError(f"{word} is out of order among alternatives")
                block_line = None if word.upper() == "<ALT_END>" else block_line or number
                is_skipping = word.upper() == "<ALT>"
            elif not is_skipping and word.lower() not in _NOT_WORDS:
                start, duration = parse_word_time(fields[2]), parse_seconds(fields[3], "duration")
                if fields[5:] and not _CONFIDENCE.fullmatch(fields[5]):
                    raise ValueError(f"expected one word and a confidence, but found {fields[5]!r}")
                words.append(CtmWord(start, round(start + duration, 6), word, fields[1]))
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    if block_line:
        raise InputError(f"{path}:{block_line}: <ALT_BEGIN> has no <ALT_END>")
    return {name: sorted(words, key=lambda word: word.start) for name, words in recordings.items()}


def parse_word_time(value: object) -> float:
    """A recognizer's first word may start a moment before zero."""
    return 0.0 if str(value).startswith("-0.") else parse_seconds(str(value), "time")
