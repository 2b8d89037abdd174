"""UEM: `<recording> <channel> <start> <end>`, one scored region on each line."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.datatypes.spans import Span
from floorholder.formats.text import is_comment, parse_seconds, read_lines, sanitize_field


def read_uem(path: Path | str) -> dict[str, list[Span]]:
    """Each recording's (start, end) regions, in order of time."""
    regions = defaultdict(list)
    for line_number, line in read_lines(path):
        if not line.startswith(";") and not is_comment(line):
            fields = line.split()
            try:
                regions[sanitize_field(fields[0])].append(_parse_region(fields))
            except ValueError as error:
                raise InputError(f"{path}:{line_number}: {error}") from None
    return {recording: sorted(spans) for recording, spans in regions.items()}


def read_uems(path: Path) -> dict[str, list[Span]]:
    """A UEM, or all in a directory. These may repeat each other, as a corpus's `all.uem` does."""
    if not path.is_dir():
        return read_uem(path)
    files = [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() == ".uem"]
    if not files:
        raise InputError(f"{path}: no UEM files in this directory")
    regions: dict[str, list[Span]] = {}
    sources: dict[str, Path] = {}
    for file in files:
        for recording, spans in read_uem(file).items():
            source = sources.setdefault(recording, file)
            if regions.setdefault(recording, spans) != spans:
                raise InputError(f"{file}: recording {recording} has other regions in {source}")
    return regions


def _parse_region(fields: list[str]) -> Span:
    if len(fields) != 4:
        raise ValueError("expected '<recording> <channel> <start> <end>', separated by spaces")
    start, end = parse_seconds(fields[2], "start"), parse_seconds(fields[3], "end")
    if end < start:
        raise ValueError(f"end {fields[3]} is before start {fields[2]}; it is not a duration")
    return start, end


def format_uem(recording: str, regions: Iterable[Span]) -> str:
    return "".join(
        f"{sanitize_field(recording)} 1 {start:.3f} {end:.3f}\n" for start, end in sorted(regions)
    )
