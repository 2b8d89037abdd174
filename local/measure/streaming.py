#!/usr/bin/env python3
"""Score `floorholder.Stream` on labelled corpora at several latencies, and plot the DER.

Reads corpus directories. Appends each missing row to a TSV table, in which the latency of the
offline system is inf. Rows of other systems that are added to the table are plotted too.
"""

import math
import sys
import time
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import floorholder
from floorholder.audio.reading import read_blocks
from floorholder.common.arrays import SAMPLE_RATE
from floorholder.common.console import Parser, run_program
from floorholder.scoring.der import score_recording, total
from floorholder.turns import Turn, speakers_of
from libs.corpora.corpus import read_corpus

SYSTEM = "floorholder"


def diarize_file(path: Path, latency: float) -> tuple[list[Turn], float]:
    """The turns and the duration in seconds."""
    if math.isinf(latency):
        result = floorholder.diarize(path, progress=False)
        return result.turns, result.duration
    stream, pieces, sample_count = floorholder.Stream(SAMPLE_RATE, latency, keep_audio=False), [], 0
    for block in read_blocks(path):
        pieces += stream.push(block)
        sample_count += block.shape[1]
    return pieces + stream.flush(), sample_count / SAMPLE_RATE


def measure_corpus(
    directory: Path, latency: float, stride: int, ids: list[str]
) -> dict[str, object]:
    corpus = read_corpus(directory)
    names = [name for name in sorted(corpus.reference)[::stride] if not ids or name in ids]
    errors, label_count, seconds, start_time = [], 0, 0.0, time.process_time()
    for name in names:
        turns, duration = diarize_file(corpus.audio[name], latency)
        errors.append(score_recording(corpus.reference[name], turns, (corpus.uem or {}).get(name)))
        label_count += len(speakers_of(turns))
        seconds += duration
    rates = zip(("missed", "false_alarm", "confusion", "der"), total(errors).rates, strict=False)
    return {
        **{name: round(rate or 0, 1) for name, rate in rates},
        "recordings": len(names),
        "labels": label_count,
        "speakers": total(errors).speakers,
        "real_time_factor": round((time.process_time() - start_time) / seconds, 3),
    }


def plot_table(table: pd.DataFrame, path: Path) -> None:
    """One panel for each corpus that has several latencies."""
    corpora = [
        pair for pair in table.groupby("corpus", sort=False) if pair[1].latency.nunique() > 2
    ]
    figure = Figure(figsize=(4 * len(corpora), 3), layout="constrained")
    panels = figure.subplots(1, len(corpora), sharey=True, squeeze=False)[0]
    for axes, (corpus, rows) in zip(panels, corpora, strict=True):
        for system, points in rows[rows.latency < math.inf].groupby("system", sort=False):
            axes.plot("latency", "der", "o-", data=points.sort_values("latency"), label=system)
        for der in rows[rows.latency == math.inf].der:
            axes.axhline(der, color="gray", linestyle="--", label="offline")
        axes.set(title=corpus, xlabel="Latency (s)", ylabel="DER (%)", xlim=0)
    panels[0].set_ylim(0, 1.1 * table.der.max())
    panels[0].legend(loc="lower right")
    figure.savefig(path)


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("table", type=Path)
    add("corpora", nargs="*", type=Path)
    add("--latencies", nargs="+", type=float, default=[0.5, 1, 2, 5, math.inf], metavar="SECONDS")
    add("--stride", type=int, default=1, help="take every N-th recording, in order of id")
    add("--recordings", nargs="+", default=[], metavar="ID", help="take only these")
    add("--plot", type=Path, metavar="FILE")
    arguments = parser.parse_args()

    path = arguments.table
    rows = pd.read_csv(path, sep="\t").to_dict("records") if path.exists() else []
    for directory in arguments.corpora:
        for latency in arguments.latencies:
            key = {"system": SYSTEM, "corpus": directory.name, "latency": latency}
            if not any(key.items() <= row.items() for row in rows):
                subset = arguments.stride, arguments.recordings
                rows.append(key | measure_corpus(directory, latency, *subset))
                pd.DataFrame(rows).to_csv(path, sep="\t", index=False)
    print(pd.DataFrame(rows).to_string(index=False))
    if arguments.plot:
        plot_table(pd.DataFrame(rows), arguments.plot)


if __name__ == "__main__":
    sys.exit(run_program(main))
