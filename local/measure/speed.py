#!/usr/bin/env python3
"""Time floorholder, and any peers, as whole processes. Run nothing else meanwhile.

Reads a labelled corpus. Writes its test files into the work directory, and prints a table.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

from floorholder.common.console import Parser, run_program
from libs.measure.server import start_server
from libs.measure.timing import benchmark_commands, measure_command
from libs.measure.workloads import CASES, INTERFACES, Workloads


def run_cases(workloads: Workloads, cases: list[str], run_count: int) -> None:
    log, built_cases = workloads.work_dir / "log", ["30s", *cases]
    # In another process, because a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        built_commands = pool.map(workloads.build_commands, built_cases)
        commands = dict(zip(built_cases, built_commands, strict=True))
    for command in commands["30s"].values():
        measure_command(command, log)  # fills the caches
    print("| Case | Command | Seconds | Times the first | Peak MB |\n|---|---|--:|--:|--:|")
    for case in cases:
        costs = benchmark_commands(commands[case], run_count, log)
        for name, (seconds, megabytes) in costs.items():
            ratio = seconds / next(iter(costs.values())).seconds
            print(
                f"| {case} | {name} | {seconds:.2f} | {ratio:.2f} | {megabytes:.0f} |", flush=True
            )


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("corpus", type=Path)
    add("work", type=Path)
    add("--cases", nargs="+", choices=CASES, default=CASES)
    add("--runs", type=int, default=3, help="of each command; the median counts")
    add(
        "--peer",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "COMMAND"),
        help="a diarizer, whose command is given an output directory and a WAV file",
    )
    add("--call", type=Path, help="a real recording, in any format, for the case 'call'")
    add("--crowds", nargs="+", type=Path, default=[], help="recordings for the case 'speakers'")
    add("--reference", type=Path, help="a large RTTM for the case 'score'")
    add("--voice-model", help="another model to time wherever the peers are")
    arguments = parser.parse_args()

    work, recipe = arguments.work.resolve(), Path(__file__).resolve().parents[2] / "run.sh"
    work.mkdir(parents=True, exist_ok=True)
    needs_server = not INTERFACES.keys().isdisjoint(arguments.cases)
    with start_server() if needs_server else nullcontext(("", 0)) as (server_address, _):
        workloads = Workloads(
            arguments.corpus,
            work,
            recipe,
            dict(arguments.peer),
            arguments.crowds,
            arguments.reference,
            arguments.voice_model,
            arguments.call,
            server_address,
        )
        run_cases(workloads, arguments.cases, arguments.runs)


if __name__ == "__main__":
    sys.exit(run_program(main))
