"""The scheduler: many recordings in one process, on all cores and in bounded memory.

The command, the Python calls and each of the recipe's jobs run their recordings through it.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from threadpoolctl import OpenBLASController, get_cached_controller

from floorholder.common.progress import ProgressCallback, ProgressIncrement, report_progress

MAX_CONCURRENT_SECONDS = 3600
"""The limit on the audio in progress, which bounds memory. A longer recording runs alone."""


def count_usable_cores() -> int:
    """Fewer than the machine has under taskset or a cluster's scheduler."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_tasks[T](
    durations: Mapping[str, float | None],
    process_task: Callable[[str, int, ProgressIncrement], T],
    progress: bool | ProgressCallback | None = None,
    cores: int | None = None,
    before_wait: Callable[[], object] = lambda: None,
) -> Generator[tuple[str, T | Exception]]:
    """Yield each name of `durations`, in order, with its result or its exception.

    durations: the seconds of audio in each task, or None if unknown.
    process_task: takes a name, a thread count and a `ProgressIncrement`.
    before_wait: called in this thread before each wait for a result.
    """
    cores, cancelled = cores or count_usable_cores(), threading.Event()
    total = None if None in durations.values() else sum(filter(None, durations.values()))
    pending: deque[tuple[str, float, Future[T]]] = deque()
    callback_errors: list[Exception] = []

    def add_progress(seconds: float) -> None:
        if cancelled.is_set():
            raise CancelledError
        try:
            advance(seconds)
        except Exception as error:  # the caller's callback raises to cancel
            callback_errors.append(error)
            cancelled.set()
            raise

    def pop_result() -> tuple[str, T | Exception]:
        name, _, future = pending.popleft()
        before_wait()
        task_error = future.exception()
        if callback_errors:
            raise callback_errors[0]
        return name, task_error if isinstance(task_error, Exception) else future.result()

    with ExitStack() as stack:
        advance = stack.enter_context(report_progress(progress, total))
        stack.enter_context(limit_blas_threads())
        pool = ThreadPoolExecutor(cores)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(cancelled.set)  # after an interrupt, tasks end at their next chunk
        for name, duration in durations.items():
            seconds = MAX_CONCURRENT_SECONDS if duration is None else duration
            while pending and (
                len(pending) >= 2 * cores
                or seconds + sum(p[1] for p in pending) > MAX_CONCURRENT_SECONDS
            ):
                yield pop_result()
            # Threads in proportion to the task's duration, plus one for when it runs last.
            proportion = seconds / max(min(total or seconds, MAX_CONCURRENT_SECONDS), 1)
            threads = min(cores, int(cores * proportion) + 2)
            pending.append((name, seconds, pool.submit(process_task, name, threads, add_progress)))
        while pending:
            yield pop_result()


class _BlasLimit:
    """A reference-counted limit of one BLAS thread, as that setting is process-wide."""

    def __init__(self) -> None:
        self._lock, self._user_count, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._user_count:
                # threadpoolctl ignores a thread's limit while another thread controls OpenBLAS.
                OpenBLASController.clear_controlling_thread(force=True)
                self._limit.enter_context(
                    get_cached_controller().select(user_api="blas").limit(limits=1)
                )
            self._user_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._user_count -= 1
                if not self._user_count:
                    OpenBLASController.clear_controlling_thread(force=True)
                    self._limit.close()
                    OpenBLASController.clear_controlling_thread(force=True)


limit_blas_threads = _BlasLimit()
"""BLAS threads change the order of summation, and so the last bits of results."""
