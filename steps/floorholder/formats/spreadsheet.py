"""CSV tables that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from floorholder.formats.text import read_text


def format_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """A header and one line per row. None is an empty cell."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(map(escape_formula, columns))
    writer.writerows([escape_formula(row[column]) for column in columns] for row in rows)
    return table.getvalue()


def read_csv(path: Path) -> list[dict[str, object]]:
    """The inverse of `format_csv`."""
    rows = csv.DictReader(io.StringIO(read_text(path)))
    return [{column: _parse_cell(cell) for column, cell in row.items()} for row in rows]


def _parse_cell(cell: str) -> object:
    """Text with a leading minus has an apostrophe, so a cell that starts with one is a number."""
    if cell.startswith("-"):
        return float(cell)
    return cell[1:] if cell.startswith("'") and escape_formula(cell[1:]) == cell else cell


def escape_formula(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
