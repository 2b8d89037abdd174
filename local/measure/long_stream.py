#!/usr/bin/env python3
"""Measure the CPU time and the memory of one stream as it grows. It needs Linux's /proc.

Reads recordings, and pushes them in a loop. Prints a TSV row for each part of the stream.
"""

import os
import sys
import time
from itertools import chain, cycle
from pathlib import Path

import floorholder
from floorholder.audio.reading import read_blocks
from floorholder.common.arrays import SAMPLE_RATE
from floorholder.common.console import Parser, run_program
from libs.measure.memory import read_resident_megabytes


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("audio", nargs="+", type=Path)
    add("--hours", type=float, default=8, help="of audio (%(default)s)")
    add("--parts", type=int, default=8, help="rows of the table (%(default)s)")
    arguments = parser.parse_args()

    blocks = chain.from_iterable(map(read_blocks, cycle(arguments.audio)))
    stream, labels, seconds = floorholder.Stream(SAMPLE_RATE), set(), 0.0
    print("minutes\treal_time_factor\tresident_mb\tlabels")
    for part in range(1, arguments.parts + 1):
        start_seconds, cpu_seconds = seconds, 0.0
        while seconds < 3600 * arguments.hours * part / arguments.parts:
            samples, start_time = next(blocks).mean(axis=0), time.process_time()
            labels |= {piece.speaker for piece in stream.push(samples)}
            cpu_seconds += time.process_time() - start_time
            seconds += len(samples) / SAMPLE_RATE
        factor = cpu_seconds / max(seconds - start_seconds, 1)
        megabytes = read_resident_megabytes(os.getpid())
        print(f"{seconds / 60:.1f}\t{factor:.3f}\t{megabytes:.0f}\t{len(labels)}", flush=True)


if __name__ == "__main__":
    sys.exit(run_program(main))
