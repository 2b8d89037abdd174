"""Small tables that users type or save from a spreadsheet: roles and speaker counts.

Cells are separated by tabs, commas, semicolons or spaces. A header, with any title above it,
is optional; with one, columns may come in any order and extra columns are ignored.
"""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_SPEAKERS
from floorholder.formats.text import is_comment, read_lines, sanitize_field

logger = logging.getLogger(__name__)

Rows = list[tuple[int, list[str]]]

SEPARATORS = "\t,; "
NUMBER = re.compile(r"\d+([.,]\d\d?)?(E\+\d\d)?")  # 2.000 may be two thousand
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f]")
# Each column's headings, in lower case and without punctuation.
RECORDING = "(recording|reco|meeting|session|file|uri)(id|name)?"
SPEAKER = "(speaker|spk|participant)(id|name)?"
ROLE = "roles?"
COUNT = "(n|num|numberof)?(speakers|spks?)|(speaker)?count|n"


def read_roles(path: Path | str) -> dict[str, dict[str, str]]:
    """recording -> speaker -> role, the roles in upper case."""
    roles: dict[str, dict[str, str]] = {}
    columns = {"recording": RECORDING, "speaker": SPEAKER, "role": ROLE}
    for line_number, (recording, speaker, role) in read_rows(path, columns):
        role = unicodedata.normalize("NFKC", role).upper().removesuffix(".") or role
        existing_role = roles.setdefault(recording, {}).setdefault(speaker, role)
        if existing_role != role:
            raise InputError(
                f"{path}:{line_number}: {speaker} is already {existing_role} in {recording}"
            )
    return roles


def format_roles(roles: Mapping[str, Mapping[str, str]]) -> str:
    rows = ((name, *pair) for name in sorted(roles) for pair in roles[name].items())
    return format_tsv(
        ("recording", "speaker", "role"), ([*map(sanitize_field, row)] for row in rows)
    )


def read_speaker_counts(path: Path | str) -> dict[str, int]:
    """recording -> number of speakers, as in Kaldi's reco2num_spk."""
    counts: dict[str, int] = {}
    columns = {"recording": RECORDING, "speakers": COUNT}
    for line_number, (recording, cell) in read_rows(path, columns):
        count = float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else 0
        if count not in range(1, MAX_SPEAKERS + 1):
            raise InputError(
                f"{path}:{line_number}: {cell!r} is not a speaker count from 1 to {MAX_SPEAKERS}"
            )
        if counts.setdefault(recording, int(count)) != count:
            raise InputError(f"{path}:{line_number}: {recording} already has {counts[recording]}")
    if not counts:
        logger.warning("%s: holds no speaker counts", path)
    return counts


def read_sources(path: Path | str) -> dict[str, str]:
    """recording -> the meeting that it is an excerpt of."""
    columns = {"recording": RECORDING, "source": "source|(source|ami)meeting"}
    return {recording: source for _, (recording, source) in read_rows(path, columns)}


def read_rows(
    path: Path | str, columns: dict[str, str], *, is_text: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells. `columns` maps names to header patterns.

    With `is_text`, cells are phrases: a space is no separator, and they are not sanitized.
    """
    lines = [
        (line_number, line)
        for line_number, line in read_lines(path, strip=" ")
        if line.strip(SEPARATORS + '"') and not is_comment(line)
    ]
    candidates = [
        [
            (line_number, _split_cells(line, separator, f"{path}:{line_number}"))
            for line_number, line in lines
        ]
        for separator in (SEPARATORS.strip(" ") if is_text else SEPARATORS)
    ]
    rows, first_row, column_indices, width = _detect_layout(candidates, columns)
    header = rows[first_row - 1][1] if first_row else None
    for line_number, cells in rows[:first_row]:
        if len(cells) == width and cells != header:
            logger.warning("%s:%d: above the header, so skipped as a title", path, line_number)
    for line_number, cells in rows[first_row:]:
        if cells == header:
            continue
        if len(cells) > width:
            raise InputError(f"{path}:{line_number}: too many cells; expected {', '.join(columns)}")
        for name, index in zip(columns, column_indices, strict=True):
            if index >= len(cells) or not cells[index]:
                raise InputError(f"{path}:{line_number}: no {name}; expected {', '.join(columns)}")
            if CONTROL_CHARACTER.search(cells[index]):
                raise InputError(
                    f"{path}:{line_number}: {cells[index]!r} holds a control character"
                )
        selected = [cells[index] for index in column_indices]
        yield line_number, selected if is_text else [*map(sanitize_field, selected)]


def _detect_layout(
    candidates: list[Rows], columns: dict[str, str]
) -> tuple[Rows, int, list[int], int]:
    """The rows, the index of the first data row, the column indices, and the table's width.

    `candidates` has the rows under each separator. The first with a header is chosen, or else the
    one in which most rows have `len(columns)` cells.
    """
    for rows in candidates:
        for index, (_, header) in enumerate(rows):
            if column_indices := _find_columns(header, columns):
                return rows, index + 1, column_indices, len(header)

    def score_layout(rows: Rows) -> tuple[int, int]:
        last_cells = [cells[-1] for _, cells in rows if len(cells) == len(columns)]
        return len(last_cells), sum(cell.isdigit() for cell in last_cells)

    return max(candidates, key=score_layout), 0, list(range(len(columns))), len(columns)


def _split_cells(line: str, separator: str, location: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{location}: {error}") from None
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _find_columns(cells: list[str], columns: dict[str, str]) -> list[int] | None:
    """The index of each of `columns`, or None if `cells` is no header."""
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    matches = [
        [index for index, text in enumerate(headings) if re.fullmatch(pattern, text)]
        for pattern in columns.values()
    ]
    if all(matches):
        return [indices[0] for indices in matches]
    # A known last heading identifies a header, even if the other headings are unknown.
    is_header = len(cells) == len(columns) and matches[-1][:1] == [len(cells) - 1]
    return list(range(len(cells))) if is_header else None


def format_tsv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    table = io.StringIO()
    csv.writer(table, delimiter="\t", lineterminator="\n").writerows([header, *rows])
    return table.getvalue()
