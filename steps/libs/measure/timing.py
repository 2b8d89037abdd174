"""Wall time and peak memory of whole processes."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from floorholder.common.errors import InputError

PROGRAM = Path(sys.executable).with_name("floorholder")


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    clean_directory: Path | None = None
    """A directory that is removed before each run."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory of the largest process."""


def measure_command(command: Command, log: Path) -> Cost:
    if command.clean_directory:
        shutil.rmtree(command.clean_directory, ignore_errors=True)
    with log.open("wb") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(command.arguments, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise InputError(f"{command.arguments[0]} failed; see {log}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start_time, usage.ru_maxrss * unit / 1e6)


def benchmark_commands(commands: Mapping[str, Command], runs: int, log: Path) -> dict[str, Cost]:
    """Median time and maximum memory. Runs are interleaved, so that drift affects all alike."""
    costs = [
        {name: measure_command(command, log) for name, command in commands.items()}
        for _ in range(runs)
    ]
    return {
        name: Cost(
            statistics.median(run[name].seconds for run in costs),
            max(run[name].megabytes for run in costs),
        )
        for name in commands
    }
