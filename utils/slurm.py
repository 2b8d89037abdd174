#!/usr/bin/env python3
"""Run jobs as a Slurm array, in the manner of Kaldi's slurm.pl.

usage: slurm.py [--config FILE] [--max-jobs-run N] [--OPTION VALUE]... [JOB=1:N] LOG COMMAND...

JOB is replaced by each job's number in LOG and COMMAND. The configuration, by default
conf/slurm.conf, turns options such as --mem, --time and --num-threads into sbatch's.
"""

import os
import re
import shlex
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import launching
from launching import Request

SCRIPT_PATH = Path(__file__).resolve()
TRAILER = "# Finished at {date} with status {code}"
# The first argument when Slurm runs this script on a node, for one array task.
ON_NODE = "--on-node"
ABORTED_STATES = {
    "BOOT_FAIL", "CANCELLED", "DEADLINE", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT",
}  # fmt: skip
TERMINAL_STATES = {"COMPLETED", "FAILED", *ABORTED_STATES}
NFS_TIMEOUT_SECONDS = 65  # an NFS client may cache a file's attributes for 60 s


class JobArray(NamedTuple):
    id: str
    cluster: list[str]
    """The --clusters option, if sbatch named a cluster."""
    jobs: dict[str, int]
    """Each job's number, by its index in the array."""


def build_sbatch_command(config: Path, options: dict[str, str]) -> list[str]:
    """Apply the `command`, `option` and `default` lines of a configuration to the options."""
    command: list[str] = []
    rules: dict[tuple[str, str], list[str]] = {}
    defaults: dict[str, str] = {}
    for line_number, line in enumerate(config.read_text(encoding="utf-8-sig").splitlines(), 1):
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            launching.exit_with_error(f"{config}:{line_number}: {error}")
        match words:
            case []:
                pass
            case ["command", *rest]:
                command = rest
            case ["option", setting, *rest] if "=" in setting:
                name, _, value = setting.partition("=")
                rules[name, value] = rest
            case ["default", setting] if "=" in setting:
                name, _, value = setting.partition("=")
                defaults[name] = value
            case _:
                launching.exit_with_error(
                    f"{config}:{line_number}: not a 'command', 'option' or 'default' line"
                )
    if not command:
        launching.exit_with_error(f"{config}: there is no 'command' line")
    for name, value in (defaults | options).items():
        rule = rules.get((name, value), rules.get((name, "*")))
        if rule is None:
            launching.exit_with_error(
                f"{config} has no rule for --{name.replace('_', '-')} {value}"
            )
        command += [word.replace("$0", value) for word in rule]
    return command


def get_max_array_size() -> int:
    """Return the exclusive upper bound on array indices."""
    config = run_slurm_command(["scontrol", "show", "config"]).stdout
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", config)
    return min(map(int, limits), default=1001)


def submit_arrays(request: Request) -> Iterator[JobArray]:
    """Submit the jobs, in several arrays if their numbers reach MaxArraySize."""
    options = dict(request.options)
    config = Path(options.pop("config", SCRIPT_PATH.parents[1] / "conf" / "slurm.conf"))
    limit = f"%{request.parse_count('max_jobs_run')}" if options.pop("max_jobs_run", None) else ""
    command = [*build_sbatch_command(config, options), "--parsable", "--open-mode=append"]
    command += [f"--job-name={Path(request.log).name.partition('.')[0]}"]
    launching.open_logs(request)
    # --output sends Slurm's time-limit and out-of-memory messages to the job's log. Its %a
    # pattern can name that log only if the array index is the last digits of the job's number.
    pattern = request.substitute_index(request.log, "\0").replace("%", "%%")
    dependency: list[str] = []
    size = get_max_array_size()
    digits = len(str(size)) - 1
    if request.indices[-1] >= size:
        size = 10**digits
    for block, jobs in groupby(request.indices, lambda job: job // size):
        indices = [job % size for job in jobs]
        output = pattern.replace("\0", f"{block}%{digits}a" if block else "%a")
        array_options = [
            f"--array={indices[0]}-{indices[-1]}{limit}",
            f"--output={output}",
            *dependency,
        ]
        script = shlex.join(
            [sys.executable, str(SCRIPT_PATH), ON_NODE, str(block * size), *sys.argv[1:]]
        )
        submission = run_slurm_command([*command, *array_options], f"#!/bin/sh\nexec {script}\n")
        if submission.returncode:
            launching.exit_with_error(
                f"the jobs were refused: {' '.join(submission.stderr.split())}"
            )
        array_id, _, cluster = submission.stdout.split()[-1].partition(";")
        job_numbers = {str(index): block * size + index for index in indices}
        yield JobArray(array_id, [f"--clusters={cluster}"] if cluster else [], job_numbers)
        dependency = [f"--dependency=afterany:{array_id}"] if limit else []


def run_slurm_command(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    # The user's filters, such as SQUEUE_PARTITION, would hide our jobs from these two.
    filter_prefix = {"squeue": "SQUEUE_", "scancel": "SCANCEL_"}.get(command[0], ())
    env = {name: value for name, value in os.environ.items() if not name.startswith(filter_prefix)}
    # In a new session, so that Ctrl-C cannot lose the id of an array that Slurm has accepted.
    return subprocess.run(
        command, input=text, capture_output=True, text=True, env=env, start_new_session=True
    )


def wait_for_array(
    array: JobArray, request: Request, interrupted: threading.Event
) -> dict[int, str | None]:
    """Poll until `array` has ended. Return each job's state, or None if Slurm has purged it."""
    query = ["squeue", *array.cluster, f"--jobs={array.id}", "--all", "--states=all", "--array"]
    poll_seconds = 0.2
    while not interrupted.wait(poll_seconds):
        queue = run_slurm_command([*query, "--noheader", "--format=%K %T"])
        states = dict(re.findall(r"^(?!CLUSTER:)(\S+) (\w+)$", queue.stdout, re.MULTILINE))
        has_responded = not queue.returncode or "Invalid job id" in queue.stderr
        if has_responded and TERMINAL_STATES.issuperset(states.values()):
            # One N/A line stands for all jobs that were cancelled while pending.
            return {job: states.get(index, states.get("N/A")) for index, job in array.jobs.items()}
        sys.stderr.write(queue.stderr)  # a busy controller is retried
        launching.show_progress(request)
        poll_seconds = min(1.2 * poll_seconds, 15)
    sys.exit(130)


def read_logged_state(log: Path) -> str | None:
    """Return the state that the last attempt's trailer implies, or None without a trailer."""
    code = launching.find_last_match(log, r"# Finished at .* with status (\d+)")
    return code and ("COMPLETED" if code == "0" else "FAILED")


def find_failed_jobs(
    request: Request, states: dict[int, str | None], interrupted: threading.Event
) -> Iterator[int]:
    deadline = time.monotonic() + NFS_TIMEOUT_SECONDS
    for index, state in states.items():
        log = request.make_job(index).log
        # On NFS the log may still lack its trailer, or end with that of an earlier attempt.
        expected_states = {state} if state else {"COMPLETED", "FAILED"}
        while (logged_state := read_logged_state(log)) not in expected_states:
            if state in ABORTED_STATES or time.monotonic() >= deadline:
                break
            if interrupted.wait(0.5):
                sys.exit(130)
        if logged_state is None:
            message = "# Slurm ended this job early: cancelled, or out of time or memory"
            launching.append_to_log(log, message)
        if logged_state != "COMPLETED" or state == "FAILED":
            yield index


def run_on_node(request: Request, offset: int) -> int:
    job = request.make_job(offset + int(os.environ["SLURM_ARRAY_TASK_ID"]))
    threads = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
    launching.append_to_log(job.log, f"# Running on {socket.gethostname()}")
    return launching.wait_for_job(job, launching.start_job(job, threads), threads, TRAILER)


def main() -> None:
    if sys.argv[1:2] == [ON_NODE]:
        sys.exit(run_on_node(launching.parse_request(sys.argv[3:], __doc__), int(sys.argv[2])))
    request = launching.parse_request(sys.argv[1:], __doc__)
    interrupted = launching.install_interrupt_handlers()
    unfinished: list[JobArray] = []
    states: dict[int, str | None] = {}
    try:
        for array in submit_arrays(request):
            unfinished.append(array)  # one by one, as a later one may be refused
        while unfinished:
            states |= wait_for_array(unfinished[0], request, interrupted)
            del unfinished[0]
    finally:
        launching.show_progress(None)
        for array in reversed(unfinished):
            run_slurm_command(["scancel", *array.cluster, array.id])
            print(f"slurm.py: cancelled job {array.id}", file=sys.stderr)
    launching.report_failures(request, find_failed_jobs(request, states, interrupted))


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        launching.exit_with_error(str(error))
