"""Praat's TextGrid, in its long or short text form.

praatio writes it but is not used to read: it takes a file that is cut off for a whole one, drops
minus signs, and refuses two tiers of one name.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.formats.text import read_bytes

Interval = tuple[float, float, str]
Tiers = Mapping[str, Sequence[Interval]]
NON_SPEAKER_TIERS = {
    "code", "code_num", "context", "notes", "on_off", "sampling_type", "remember-me",  # ACLEW's
    "comment", "comments", "noise", "noises",
}  # fmt: skip

# To Praat, all but texts in quotes and numbers that stand alone is a comment.
_TOKEN = re.compile(r'"(?P<text>[^"]*(?:""[^"]*)*)"|![^\r\n]*|(?P<word>[^\s="]+)')
_NUMBER = re.compile(r"[-+]?\.?\d")


def read_textgrid(path: Path) -> list[tuple[str, list[Interval]]]:
    """The name and the labeled intervals of each interval tier."""
    tokens = _TokenReader(path)
    if not tokens.read_text().startswith("ooTextFile") or tokens.read_text() != "TextGrid":
        raise InputError(f"{path}: not a TextGrid; in Praat, use 'Save as text file'")
    tiers = []
    _ = tokens.read_number(), tokens.read_number()
    for _tier in range(tokens.read_count()):
        kind, name, _start, _end = (
            tokens.read_text(),
            tokens.read_text(),
            tokens.read_number(),
            tokens.read_number(),
        )
        if kind == "IntervalTier":
            rows = [
                (tokens.read_number(), tokens.read_number(), tokens.read_text())
                for _ in range(tokens.read_count())
            ]
            tiers.append((name, [row for row in rows if row[2].strip()]))
        else:
            for _point in range(tokens.read_count()):
                _ = tokens.read_number(), tokens.read_text()
    if not tokens.is_exhausted():
        raise tokens.make_error("there is more than the 'size' above it says")
    return tiers


class _TokenReader:
    """The file's texts and numbers, in order."""

    def __init__(self, path: Path) -> None:
        content = read_bytes(path)
        try:  # Praat saves UTF-16 unless the text is ASCII
            self._content = content.decode(json.detect_encoding(content))
        except UnicodeError:
            raise InputError(f"{path}: not UTF-8 or UTF-16 text; use 'Save as text file'") from None
        tokens = _TOKEN.finditer(self._content)
        self._tokens = (
            t for t in tokens if t["text"] is not None or _NUMBER.match(t["word"] or "")
        )
        self._path, self._next = path, next(self._tokens, None)

    def is_exhausted(self) -> bool:
        return self._next is None

    def read_text(self) -> str:
        if self._next is None or (text := self._next["text"]) is None:
            raise self.make_error("expected a text in quotes")
        self._next = next(self._tokens, None)
        return text.replace('""', '"')

    def read_number(self) -> float:
        try:
            number = float((self._next and self._next["word"]) or "")
        except ValueError:
            raise self.make_error("expected a number such as 12.5") from None
        self._next = next(self._tokens, None)
        return number

    def read_count(self) -> int:
        if not (number := self.read_number()).is_integer():
            raise self.make_error("the 'size' above is not a whole number")
        return int(number)

    def make_error(self, cause: str) -> InputError:
        if self._next is None:
            return InputError(f"{self._path}: cut off, or not a TextGrid")
        line = self._content.count("\n", 0, self._next.start()) + 1
        return InputError(f"{self._path}:{line}: {cause}")


def format_textgrid(tiers: Tiers, duration: float) -> str:
    """Praat's long text form, with the gaps filled by empty intervals."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    # Praat refuses a grid with no length or no tiers.
    end = max(duration, 0.001, *(entry[1] for entries in tiers.values() for entry in entries))
    span = {"xmin": 0, "xmax": end}
    grid = [
        {"class": "IntervalTier", "name": name, "entries": list(entries), **span}
        for name, entries in (tiers or {"speakers": []}).items()
    ]
    return str(getTextgridAsStr({"tiers": grid, **span}, "long_textgrid", includeBlankSpaces=True))
