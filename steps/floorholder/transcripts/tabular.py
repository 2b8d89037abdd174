"""Transcripts as tables or as timed paragraphs of text, read into rows for `service_reader.py`."""

import csv
import logging
import re
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.datatypes.words import join_tokens
from floorholder.formats.text import read_lines, read_text
from floorholder.transcripts.service_formats import FOOTERS, PARAGRAPH_HEADERS
from floorholder.transcripts.service_reader import normalize_key

logger = logging.getLogger(__name__)

Row = dict[str, str]

_TIMECODE = re.compile(r"(\d+)[:;](\d\d)[:;](\d\d)[:;](\d\d)")
_FRAME_RATES = (24, 25, 30, 50, 60, 100)


def read_rows(path: Path) -> list[Row]:
    """The rows of a table, or else the paragraphs of a .txt file."""
    if (rows := _read_table(path)) is not None:
        return _convert_timecodes(rows)
    if path.suffix.lower() != ".txt":
        raise InputError(f"{path}: expected a header with the columns start, end and text")
    return _read_paragraphs(path)


def _is_header(line: str, delimiter: str) -> bool:
    keys = set(map(normalize_key, line.replace('"', "").split(delimiter)))
    return "text" in keys and not keys.isdisjoint({"start", "starttime"})


def _read_table(path: Path) -> list[Row] | None:
    """None if no line is a header. Lines above the header are skipped."""
    lines = read_text(path).split("\n")
    headers = ((i, d) for i, line in enumerate(lines) for d in "\t,;" if _is_header(line, d))
    if not (header := next(headers, None)):
        return None
    index, delimiter = header
    # Whisper's TSV has no quoting, and its text may start with a quotation mark.
    is_quoted = delimiter != "\t" or '"' in lines[index]
    reader = csv.reader(
        (f"{line}\n" for line in lines[index:]),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    rows = []
    try:
        columns = next(reader)
        for cells in (cells for cells in reader if "".join(cells).strip() and cells != columns):
            if "".join(cells[len(columns) :]).strip():
                raise csv.Error(f"{len(cells)} cells under {len(columns)} columns")
            rows.append(dict(zip(columns, map(str.strip, cells), strict=False)))
    except csv.Error as error:
        raise InputError(f"{path}:{index + reader.line_num}: {error}") from None
    return rows


def _convert_timecodes(rows: list[Row]) -> list[Row]:
    """hh:mm:ss:ff to seconds, at the lowest usual frame rate that has every frame number."""
    matches = [
        (row, column, match)
        for row in rows
        for column, cell in row.items()
        if normalize_key(column) != "text" and (match := _TIMECODE.fullmatch(cell))
    ]
    max_frame = max((int(match[4]) for *_, match in matches), default=0)
    frame_rate = next(rate for rate in _FRAME_RATES if rate > max_frame)
    for row, column, match in matches:
        hours, minutes, seconds, frames = map(int, match.groups())
        row[column] = f"{3600 * hours + 60 * minutes + seconds + frames / frame_rate:.3f}"
    return rows


def _read_paragraphs(path: Path) -> list[Row]:
    lines = [line for _, line in read_lines(path) if line not in FOOTERS]
    pattern = max(PARAGRAPH_HEADERS.values(), key=lambda p: sum(map(bool, map(p.fullmatch, lines))))
    preamble: list[str] = []
    paragraphs: list[tuple[Row, list[str]]] = []
    for line in lines:
        if match := pattern.fullmatch(line):
            paragraphs.append((fields := match.groupdict(""), [fields.get("text", "")]))
        else:
            (paragraphs[-1][1] if paragraphs else preamble).append(line)
    if lines and not paragraphs:
        raise InputError(
            f"{path}: has no times; a text transcript needs a line such as 'Ann  0:05' or "
            "'Ann (00:05):' before each paragraph"
        )
    if preamble:
        logger.warning("%s: skipped the text before the first time: %.40s", path, preamble[0])
    return [fields | {"text": join_tokens(body).strip()} for fields, body in paragraphs]
