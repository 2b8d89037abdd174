#!/usr/bin/env python3
"""Run jobs on this machine, in the manner of Kaldi's run.pl.

usage: run.py [--num-threads N] [--max-jobs-run N] [JOB=1:N] LOG COMMAND...

JOB is replaced by each job's number in LOG and COMMAND. By default there are never more jobs
at once than cores, and the cores are shared among them. Options for clusters are ignored.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import launching

TRAILER = "# Ended (code {code}) at {date}, elapsed time {seconds} seconds"


def main() -> None:
    request = launching.parse_request(sys.argv[1:], __doc__)
    core_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    requested_threads = request.parse_count("num_threads")
    max_concurrent_jobs = request.parse_count("max_jobs_run") or max(
        1, core_count // (requested_threads or 1)
    )
    max_concurrent_jobs = min(max_concurrent_jobs, len(request.indices))
    threads = requested_threads or max(1, core_count // max_concurrent_jobs)
    interrupted = launching.install_interrupt_handlers()
    processes: list[subprocess.Popen[bytes]] = []

    def run_job(index: int) -> int:
        if interrupted.is_set():
            return 1
        job = request.make_job(index)
        process = launching.start_job(job, threads)
        processes.append(process)
        return launching.wait_for_job(job, process, threads, TRAILER)

    launching.open_logs(request)
    with ThreadPoolExecutor(max_concurrent_jobs) as pool:
        futures = {index: pool.submit(run_job, index) for index in request.indices}
        while wait(futures.values(), timeout=0.2).not_done:
            launching.show_progress(request)
            if interrupted.is_set():
                for process in processes:
                    process.terminate()
    launching.show_progress(None)
    if interrupted.is_set():
        sys.exit(130)
    launching.report_failures(
        request, [index for index, future in futures.items() if future.result()]
    )


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        launching.exit_with_error(str(error))
