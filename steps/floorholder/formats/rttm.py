"""RTTM: `SPEAKER <recording> 1 <onset> <duration> <NA> <NA> <speaker> <NA> <NA>`."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_HOURS, MAX_LABELS, MAX_SECONDS
from floorholder.formats.text import parse_seconds, read_lines, sanitize_field
from floorholder.turns import Turn

logger = logging.getLogger(__name__)

OTHER_TYPES = frozenset({
    "A/P", "CB", "EDIT", "FILLER", "IP", "LEXEME", "NO_RT_METADATA", "NON-LEX", "NON-SPEECH",
    "NOSCORE", "SEGMENT", "SPKR-INFO", "SU",
})  # fmt: skip
RTTM_NAME = re.compile(r"([^.].*\.)?rttm", re.IGNORECASE)
JOINED_FIELDS = re.compile(r"""["']?SPEAKER["',;|]""")
NUMBER_OR_NA = re.compile(r"<?N/?A>?|NONE|NAN|[-+.\d][-+.\dE]*", re.IGNORECASE)
NUMBERED_NAME = re.compile(r"(speaker|spk|person|voice|participant) \d+", re.IGNORECASE)
TRAILING_COMMENT = re.compile(r"\s;;.*")


def read_rttm(path: Path | str) -> dict[str, list[Turn]]:
    """Each recording's SPEAKER lines, in order of time and otherwise unchanged."""
    turns = defaultdict(list)
    skipped_lines = []
    for number, line in read_lines(path):
        fields = line.split() if ";;" not in line else TRAILING_COMMENT.sub("", line).split()
        kind = fields[0].upper()
        if kind == "SPEAKER":
            try:
                turn = parse_turn(fields)
            except ValueError as error:
                raise InputError(f"{path}:{number}: {error}") from None
            turns[sanitize_field(fields[1])].append(turn)
        elif JOINED_FIELDS.match(kind):
            raise InputError(f"{path}:{number}: RTTM fields are unquoted and separated by spaces")
        elif kind not in OTHER_TYPES and not kind.startswith((";", "#")):
            skipped_lines.append(number)
    if skipped_lines and not turns:
        raise InputError(f"{path}:{skipped_lines[0]}: not RTTM: no line starts with SPEAKER")
    if skipped_lines:
        logger.warning(
            "%s:%d: not an RTTM line; skipped %d such", path, skipped_lines[0], len(skipped_lines)
        )
    for recording, recording_turns in turns.items():
        if len({turn.speaker for turn in recording_turns}) > MAX_LABELS:
            raise InputError(
                f"{path}: {recording} has more than the limit of {MAX_LABELS} speakers"
            )
    return {recording: sorted(recording_turns) for recording, recording_turns in turns.items()}


def list_rttm_files(path: Path) -> list[Path]:
    """The file itself, or those in a directory that are named `*.rttm` or, as in Kaldi, `rttm`."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if RTTM_NAME.fullmatch(file.name)]
    if not files:
        raise InputError(f"{path}: no RTTM files in this directory")
    return files


def read_rttms(path: Path | str) -> dict[str, list[Turn]]:
    """An RTTM, or all in a directory."""
    turns: dict[str, list[Turn]] = {}
    sources: dict[str, Path] = {}
    for file in list_rttm_files(Path(path)):
        for recording, recording_turns in read_rttm(file).items():
            if sources.setdefault(recording, file) != file:
                raise InputError(f"{file}: recording {recording} is also in {sources[recording]}")
            turns[recording] = recording_turns
    return turns


def parse_turn(fields: list[str]) -> Turn:
    if len(fields) < 8:
        raise ValueError(f"a SPEAKER line has 8 to 10 fields, not {len(fields)}")
    # A name with a space in it pushes text into the confidence field, or a time into the sixth.
    has_shifted_fields = fields[7] == "<NA>" != fields[5] or (
        len(fields) > 8 and _has_space_in_name(*fields[7:9])
    )
    if has_shifted_fields or len(fields) > 10:
        raise ValueError("too many fields; a recording's or speaker's name cannot hold a space")
    start = parse_seconds(fields[3], "onset")
    end = round(start + parse_seconds(fields[4], "duration"), 6)
    if end > MAX_SECONDS:
        raise ValueError(f"the turn ends past the limit of {MAX_HOURS} hours")
    return Turn(start, end, sanitize_field(fields[7]))


def _has_space_in_name(speaker: str, confidence: str) -> bool:
    if confidence == "<NA>":
        return False
    return not NUMBER_OR_NA.fullmatch(confidence) or bool(
        NUMBERED_NAME.fullmatch(f"{speaker} {confidence}")
    )


def format_rttm(recording: str, turns: Iterable[Turn]) -> str:
    """Lines in order of time, to the millisecond. Spaces in names become underscores."""
    return "".join(
        f"SPEAKER {sanitize_field(recording)} 1 {turn.start:.3f} "
        f"{round(turn.end, 3) - round(turn.start, 3):.3f} "
        f"<NA> <NA> {sanitize_field(turn.speaker)} <NA> <NA>\n"
        for turn in sorted(turns, key=lambda turn: turn[:3])
    )
