"""Shared by run.py and slurm.py: Kaldi's job command line and log format."""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

# An argument that equals one of these is passed to bash unquoted. All others are quoted.
SHELL_OPERATORS = {"|", "||", "&&", ";", "<", ">", ">>", "2>", "2>>", "2>&1", ">&2"}


@dataclass(frozen=True)
class Job:
    """One array task, with its index substituted into the log path and the command."""

    log: Path
    command: str


@dataclass(frozen=True)
class Request:
    """`[--option value]... [JOB=1:N] LOG COMMAND...`, parsed."""

    options: dict[str, str]
    variable: str | None
    indices: range
    log: str
    words: list[str]

    def substitute_index(self, text: str, index: int | str) -> str:
        """Replace `variable` by `index`, except in an existing path prefix such as /data/JOBS."""
        if not self.variable or self.variable not in text:
            return text
        prefixes = (
            [text[: slash.start()] for slash in re.finditer("/|$", text)] if "/" in text else []
        )
        existing_prefix = max(filter(os.path.exists, prefixes), key=len, default="")
        return existing_prefix + text[len(existing_prefix) :].replace(self.variable, str(index))

    def make_job(self, index: int) -> Job:
        words = [self.substitute_index(word, index) for word in self.words]
        command = " ".join(word if word in SHELL_OPERATORS else shlex.quote(word) for word in words)
        return Job(Path(self.substitute_index(self.log, index)), command)

    def parse_count(self, name: str) -> int | None:
        """Return the option `name` as a positive integer, or None if it is absent."""
        if name not in self.options:
            return None
        if not re.fullmatch(r"[1-9][0-9]*", self.options[name]):
            exit_with_error(f"--{name.replace('_', '-')} must be a positive whole number")
        return int(self.options[name])


def exit_with_error(message: str) -> NoReturn:
    sys.exit(f"{Path(sys.argv[0]).name}: {message}")


def parse_request(arguments: list[str], usage: str | None) -> Request:
    options: dict[str, str] = {}
    variable, indices = None, range(1, 2)
    while len(arguments) > 2:
        if arguments[0].startswith("--"):
            options[arguments[0][2:].replace("-", "_")] = arguments[1]
            arguments = arguments[2:]
        elif not variable and (
            range_match := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", arguments[0])
        ):
            variable, indices = (
                range_match[1],
                range(int(range_match[2]), int(range_match[3] or range_match[2]) + 1),
            )
            if not indices or indices.start < 1:
                exit_with_error(f"{arguments[0]} is not a range that starts at 1 or more")
            arguments = arguments[1:]
        else:
            break
    if len(arguments) < 2 or re.match(r"-|\w+=\d", arguments[0]):
        sys.exit(usage)
    log, *words = arguments
    if variable and len(indices) > 1 and variable not in log:
        exit_with_error(f"several jobs would share the log {log}; put {variable} in its name")
    return Request(options, variable, indices, log, words)


def open_logs(request: Request) -> None:
    """Truncate every log, so that an earlier run's trailer cannot be read as this run's."""
    for job in map(request.make_job, request.indices):
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.write_text(f"# {job.command}\n", encoding="utf-8")


def append_to_log(log: Path, text: str) -> None:
    with log.open("a", encoding="utf-8") as file:
        file.write(text + "\n")


def start_job(job: Job, threads: int) -> subprocess.Popen[bytes]:
    """Start `job` in bash, with `threads` in the environment variable JOB_THREADS."""
    append_to_log(job.log, f"# Started at {time.ctime()}\n#")
    with job.log.open("ab") as log:
        return subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", job.command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, "JOB_THREADS": str(threads)},
            close_fds=False,  # a lock that the caller holds must last as long as its jobs
        )


def wait_for_job(job: Job, process: subprocess.Popen[bytes], threads: int, trailer: str) -> int:
    """Wait for `process`, append `trailer` to the log, and return the exit status."""
    start_time = time.monotonic()
    code = process.wait()
    code = code if code >= 0 else 128 - code  # the shell's status for a signal
    seconds = round(time.monotonic() - start_time)
    last_line = trailer.format(code=code, date=time.ctime(), seconds=seconds)
    append_to_log(job.log, f"# Accounting: time={seconds} threads={threads}\n{last_line}")
    return code


def install_interrupt_handlers() -> threading.Event:
    """Return an event that SIGINT, SIGTERM and SIGHUP set instead of terminating the process."""
    event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: event.set())
    return event


def report_failures(request: Request, failed_indices: Iterable[int]) -> None:
    """If any job failed, exit with the count, the first logs and the first log's error."""
    logs = [request.make_job(index).log for index in failed_indices]
    if logs:
        message = f"{len(logs)} / {len(request.indices)} failed, log is in "
        message += ", ".join(map(str, logs[:3]))
        message += f" and {len(logs) - 3} more" if len(logs) > 3 else ""
        cause = find_last_match(logs[0], "error: (.*)")
        exit_with_error(f"{message}: {cause}" if cause else message)


def show_progress(request: Request | None) -> None:
    """On a terminal, print the mean of the jobs' last `# Progress: N%`. None clears the line."""
    if sys.stderr.isatty():
        logs = [request.make_job(index).log for index in request.indices] if request else []
        total = sum(int(find_last_match(log, r"# Progress: (\d+)%") or 0) for log in logs)
        text = f"{logs[0].name.partition('.')[0]}: {total // len(logs)}%" if total else ""
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def find_last_match(log: Path, pattern: str) -> str | None:
    """Return the group of the last line that matches `pattern` in the last 4 KiB of `log`.

    A requeued job appends to its log, so only the last attempt is searched.
    """
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 4096))
        last_attempt = file.read().decode(errors="replace").rpartition("# Started at ")[2]
    matches = re.findall(f"^{pattern}$", last_attempt, re.MULTILINE)
    return matches[-1] if matches else None
