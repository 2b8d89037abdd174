"""`floorholder score`: one system's errors by recording, or several systems compared."""

import argparse
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from floorholder.common.errors import InputError
from floorholder.formats.rttm import read_rttms
from floorholder.formats.tables import read_sources
from floorholder.formats.text import parse_seconds
from floorholder.formats.uem import read_uems
from floorholder.scoring.bootstrap import Interval, bootstrap_ratio_interval
from floorholder.scoring.der import Errors, score, total

RATE_HEADINGS = ("missed %", "false alarm %", "confusion %", "DER %", "JER %")
JSON_FIELDS = ("scored", "missed", "false_alarm", "confusion", "der", "jer")

RecordingErrors = Mapping[str, Errors]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", metavar="REF", type=Path, help="the reference: an RTTM or a directory of them")
    help_text = "the turns to be scored, likewise; several are compared with the first"
    add("hypotheses", metavar="HYP", type=Path, nargs="+", help=help_text)
    add("--uem", metavar="FILE|DIR", type=Path, help="regions to score (default: all turns)")
    help_text = "time left out on each side of a reference boundary, as in md-eval (default: 0)"
    add("--collar", metavar="SECONDS", default="0", help=help_text)
    add("--skip-overlap", action="store_true", help="leave out overlap in the reference")
    add("--skip_overlap", action="store_true", help=argparse.SUPPRESS)
    help_text = "table of recording and source; excerpts of one source are resampled together"
    add("--sources", metavar="FILE", type=Path, help=help_text)
    add("--json", action="store_true", help="print JSON, with errors in seconds")


def parse_collar(text: str) -> float:
    try:
        return parse_seconds(text, "--collar")
    except ValueError as error:
        raise InputError(str(error)) from None


def run(arguments: argparse.Namespace) -> int:
    collar, paths = parse_collar(arguments.collar), list(map(str, arguments.hypotheses))
    reference = read_rttms(arguments.reference)
    uem = read_uems(arguments.uem) if arguments.uem else None
    sources = read_sources(arguments.sources) if arguments.sources else {}
    systems = [
        score(reference, read_rttms(path), uem, collar, arguments.skip_overlap, name)
        for path, name in zip(paths, paths if paths[1:] else ["the hypothesis"], strict=True)
    ]
    if len(systems) == 1:
        report, table = _build_json_report(systems[0]), _format_recording_table(systems[0])
    else:
        report, table = _compare_systems(paths, systems, sources)

    region = str(arguments.uem or "the span of reference and hypothesis together")
    if arguments.json:
        rules = {"region": region, "collar": collar, "overlap_scored": not arguments.skip_overlap}
        print(json.dumps(rules | report, indent=2, ensure_ascii=False))
    else:
        overlap = "not scored" if arguments.skip_overlap else "scored"
        print(f"Region: {region}. Collar: {collar:g} s on each side. Overlap: {overlap}.")
        print(table)
    return 0


def _format_recording_table(errors: RecordingErrors) -> str:
    rows = [
        [name, *map(_format_number, (row.scored, *row.rates))]
        for name, row in [*errors.items(), ("OVERALL", total(errors.values()))]
    ]
    return _align_columns([("recording", "scored s", *RATE_HEADINGS), *rows])


def _compare_systems(
    names: Sequence[str], systems: Sequence[RecordingErrors], sources: Mapping[str, str]
) -> tuple[dict[str, Any], str]:
    """Each system's DER, and its difference from the first's, on the same resampled recordings."""
    baseline = systems[0]
    scored = [errors.scored for errors in baseline.values()]
    groups = [(name in sources, sources.get(name, name)) for name in baseline]
    group_count = len({group for group, seconds in zip(groups, scored, strict=True) if seconds})

    def compute_interval(seconds: Sequence[float]) -> Interval:
        interval = bootstrap_ratio_interval(seconds, scored, groups)
        return interval if group_count > 1 else Interval(interval.value, math.nan, math.nan)

    reports, rows = [], [["system", *RATE_HEADINGS, "DER interval", "difference", "its interval"]]
    for name, errors in zip(names, systems, strict=True):
        der = compute_interval([row.error_seconds for row in errors.values()])
        difference = compute_interval(
            [
                errors[recording].error_seconds - baseline[recording].error_seconds
                for recording in baseline
            ]
        )
        intervals = {
            key: {bound: _round_value(value) for bound, value in interval._asdict().items()}
            for key, interval in {"der": der, "difference": difference}.items()
        }
        reports.append({"hypothesis": name, **intervals, **_build_json_report(errors)})
        difference_cells = (
            ["", ""]
            if errors is baseline
            else [_format_number(difference.value, "+"), _format_bounds(difference, "+")]
        )
        rows.append(
            [
                name,
                *map(_format_number, total(errors.values()).rates),
                _format_bounds(der),
                *difference_cells,
            ]
        )
    note = (
        "Differences are in points of DER from the first system. Intervals: 95%, paired bootstrap "
        f"over {'sources' if sources else 'recordings'} ({group_count})."
    )
    return {"resampled": group_count, "systems": reports}, f"{_align_columns(rows)}\n{note}"


def _build_json_report(errors: RecordingErrors) -> dict[str, Any]:
    def get_fields(row: Errors) -> dict[str, float | None]:
        return {name: _round_value(getattr(row, name)) for name in JSON_FIELDS}

    recordings = {name: get_fields(row) for name, row in errors.items()}
    return {"overall": get_fields(total(errors.values())), "recordings": recordings}


def _round_value(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else round(value, 6)


def _format_number(value: float | None, sign: str = "") -> str:
    return "undefined" if _round_value(value) is None else f"{value:{sign}.2f}"


def _format_bounds(interval: Interval, sign: str = "") -> str:
    _, low, high = interval
    return "undefined" if math.isnan(low) else f"[{low:{sign}.2f}, {high:{sign}.2f}]"


def _align_columns(rows: Sequence[Sequence[str]]) -> str:
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths, strict=True)]).rstrip()
        for name, *cells in rows
    )
