"""The user's corrections. In RTTM, all but the checked turns is in comments that others skip.

The report (exports/page/saving.js) writes version 2:

;; floorholder result  <recording> <time of saving> <JSON; see formats/snapshot.py>
;; floorholder history <recording> <JSON that only the report reads>

Version 1 described the edits instead of their result:

;; floorholder voice   <recording> <label> [<onset> <duration>]...
;; floorholder name    <recording> <label> <name>
;; floorholder gone    <recording> <label>
;; floorholder removed <recording> <label> <onset> <duration>
;; floorholder kept    <recording> <speaker> <onset> <duration>
;; floorholder said    <recording> <speaker> <onset> <duration> <text>
;; floorholder words   <recording> <speaker> <onset> <duration> ["<old text>", "<new text>"]
"""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from floorholder.common.errors import InputError
from floorholder.datatypes.spans import Span
from floorholder.datatypes.words import UNKNOWN
from floorholder.formats.annotations import TIER_SUFFIXES, read_labeled_turns
from floorholder.formats.rttm import read_rttm
from floorholder.formats.snapshot import Snapshot, parse_snapshot
from floorholder.formats.text import parse_seconds, read_bytes, read_lines, sanitize_field
from floorholder.turns import CORRECTED_CONFIDENCE, Turn, bridge_pauses, speakers_of

logger = logging.getLogger(__name__)

VERSION = 2
_FORMAT = re.compile(r";;\s*floorholder\s+corrections,\s+version\s+(\d+)\b.*", re.IGNORECASE)
_COMMENT = re.compile(
    r";;\s*floorholder\s+(voice|name|gone|removed|kept|said|words|result)\s+(\S+)\s*(\S*)\s*(.*)",
    re.IGNORECASE | re.DOTALL,
)


class Voice(NamedTuple):
    """A speaker of the result that was corrected. Voices with one name are one person."""

    label: str
    """Its name before any correction."""
    name: str
    samples: tuple[Span, ...] = ()
    """Spans of its speech, which identify it even if the labels have changed."""
    is_removed: bool = False
    """All its turns were removed or reassigned."""


class WordEdit(NamedTuple):
    """The words `old` are this speaker's, and read `new`."""

    start: float
    end: float
    speaker: str
    old: str
    new: str


@dataclass(frozen=True)
class Corrections:
    """Those of one recording, to the millisecond."""

    turns: tuple[Turn, ...] = ()
    """Checked turns, in order of time, with no speaker overlapping themselves."""
    voices: tuple[Voice, ...] = ()
    removed: tuple[Turn, ...] = ()
    """Turns that were taken from a voice. In them, only `turns` and `kept` are spoken."""
    kept: tuple[Turn, ...] = ()
    """Unchecked speech during a checked or removed turn, which that must not displace."""
    words: tuple[WordEdit, ...] = ()
    """To be applied in this order."""
    texts: tuple[tuple[Turn, str], ...] = ()
    """The words of turns, from the labels of a TextGrid or an EAF."""
    snapshot: Snapshot | None = None
    """It replaces the result. The fields above then have only what was added to it by hand."""
    saved_at: float | None = None
    """The POSIX time at which the report saved `snapshot`."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def names(self) -> list[str]:
        named = [voice.name for voice in self.voices]
        return list(dict.fromkeys(named + speakers_of(self.turns + self.kept)))


def read_corrections(path: Path, recording: str) -> Corrections:
    """From an RTTM, TextGrid or EAF file."""
    return _parse_file(path, read_bytes(path)).get(
        "" if path.suffix.lower() in TIER_SUFFIXES else recording, Corrections()
    )


def corrections_from_turns(turns: Iterable[Turn], source: Path | str) -> Corrections:
    """Checked turns and nothing else. `source` is named in warnings."""
    return _CorrectionsBuilder().build_corrections(turns, source)


def list_corrected_recordings(path: Path) -> list[str]:
    """Those that an RTTM has corrections for."""
    return list(_parse_file(path, read_bytes(path)))


@lru_cache(maxsize=4)
def _parse_file(path: Path, content: bytes) -> dict[str, Corrections]:
    """Cached by `content`, as one file may serve each recording of a batch."""
    builders: dict[str, _CorrectionsBuilder] = defaultdict(_CorrectionsBuilder)
    if path.suffix.lower() in TIER_SUFFIXES:
        labeled = read_labeled_turns(path)
        checked = [turn for turn, _ in labeled if turn.speaker != UNKNOWN]
        texts = tuple((turn, text) for turn, text in labeled if text)
        return {"": replace(corrections_from_turns(checked, path), texts=texts)}
    turns = read_rttm(path)
    for number, line in read_lines(path):
        try:
            if (stated := _FORMAT.fullmatch(line)) and int(stated[1]) > VERSION:
                raise ValueError("these corrections were saved by a newer floorholder; upgrade")
            if comment := _COMMENT.fullmatch(line):
                builders[sanitize_field(comment[2])].add_line(
                    comment[1].lower(), comment[3], comment[4]
                )
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    return {
        name: builders[name].build_corrections(turns.get(name, []), path)
        for name in [*turns, *builders]
    }


@dataclass
class _CorrectionsBuilder:
    voices: dict[str, Voice] = field(default_factory=dict)
    removed: list[Turn] = field(default_factory=list)
    kept: list[Turn] = field(default_factory=list)
    words: list[WordEdit] = field(default_factory=list)
    snapshot: Snapshot | None = None
    saved_at: float | None = None

    def add_line(self, kind: str, label: str, rest: str) -> None:
        if kind == "result":
            try:
                self.saved_at = datetime.fromisoformat(label).timestamp()
                self.snapshot = parse_snapshot(json.loads(rest))
            except (ValueError, RecursionError) as error:
                raise ValueError(f"the saved result is damaged: {error}") from None
            return
        label = sanitize_field(label)
        if not label or (kind == "name" and not rest):
            raise ValueError(f"too few fields for a {kind} line")
        voice, fields = self.voices.get(label, Voice(label, label)), rest.split()
        if kind == "voice":
            samples = tuple(_parse_span(fields[n : n + 2]) for n in range(0, len(fields), 2))
            self.voices[label] = voice._replace(samples=samples)
        elif kind == "name":
            self.voices[label] = voice._replace(name=" ".join(fields))
        elif kind == "gone":
            self.voices[label] = voice._replace(is_removed=True)
        elif kind in ("removed", "kept"):
            (self.kept if kind == "kept" else self.removed).append(
                Turn(*_parse_span(fields), label)
            )
        else:
            text = "".join(rest.split(maxsplit=2)[2:])
            old, new = (text, text) if kind == "said" else _parse_text_pair(text)
            self.words.append(WordEdit(*_parse_span(fields[:2]), label, old, new))

    def build_corrections(self, turns: Iterable[Turn], source: Path | str) -> Corrections:
        """Each person has one spelling, for which a label of theirs may stand."""
        spellings: dict[str, str] = {}
        for label, voice in self.voices.items():
            name = spellings.setdefault(sanitize_field(voice.name), voice.name)
            self.voices[label] = voice._replace(name=name)
        spellings = {label: voice.name for label, voice in self.voices.items()} | spellings

        def get_spelling(name: str) -> str:
            return spellings.setdefault(sanitize_field(name), name)

        saved = {_get_turn_key(turn) for turn in (self.snapshot.turns if self.snapshot else ())}
        checked = []
        for start, end, name, _ in (turn for turn in turns if _get_turn_key(turn) not in saved):
            if max(round(start, 3), 0) < round(end, 3):
                checked.append(Turn(max(round(start, 3), 0.0), round(end, 3), get_spelling(name)))
            else:
                logger.warning("%s: left out the turn of no length at %.3f s", source, start)
        return Corrections(
            # A negative pause joins turns that overlap, and keeps apart those that only touch.
            tuple(
                turn._replace(confidence=CORRECTED_CONFIDENCE)
                for turn in bridge_pauses(checked, -1e-4)
            ),
            tuple(self.voices.values()),
            tuple(self.removed),
            tuple(turn._replace(speaker=get_spelling(turn.speaker)) for turn in self.kept),
            tuple(edit._replace(speaker=get_spelling(edit.speaker)) for edit in self.words),
            snapshot=self.snapshot,
            saved_at=self.saved_at,
        )


def _get_turn_key(turn: Turn) -> tuple[float, float, str]:
    return round(turn.start, 3), round(turn.end, 3), sanitize_field(turn.speaker)


def _parse_span(fields: list[str]) -> Span:
    if len(fields) != 2:
        raise ValueError("expected an onset and a duration")
    start = parse_seconds(fields[0], "onset")
    return round(start, 3), round(start + parse_seconds(fields[1], "duration"), 3)


def _parse_text_pair(text: str) -> tuple[str, str]:
    try:
        match json.loads(text, strict=False):
            case [str(old), str(new)]:
                return old, new
    except ValueError, RecursionError:
        pass
    raise ValueError('expected the words as ["old text", "new text"]')
