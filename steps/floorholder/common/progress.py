"""Progress in seconds of audio. The bar and tqdm load only after DELAY seconds."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

ProgressCallback = Callable[[float, float | None], object]
"""Receives the processed seconds of audio, and the total if it is known."""
ProgressIncrement = Callable[[float], object]
"""Receives the seconds of audio processed since its last call."""

DELAY = 1.0
_FORMAT = "{percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s of audio [{elapsed}<{remaining}]"


@contextmanager
def report_progress(
    progress: bool | ProgressCallback | None, total: float | None
) -> Iterator[ProgressIncrement]:
    """Yield a thread-safe `ProgressIncrement`.

    `progress` is a callback, True for a bar, or None for a bar on a terminal only.
    """
    show_bar = progress is True or (progress is None and bool(sys.stderr) and sys.stderr.isatty())
    lock, start_time, processed_seconds, bar = threading.Lock(), time.monotonic(), 0.0, None

    def add_progress(seconds: float) -> None:
        nonlocal processed_seconds, bar
        with lock:
            processed_seconds += seconds
            # A header's duration may be an estimate.
            position = min(processed_seconds, total) if total else processed_seconds
            if callable(progress):
                progress(position, total)
            elif bar is not None:
                bar.update(position - bar.n)
            elif show_bar and time.monotonic() - start_time >= DELAY:
                from tqdm import tqdm
                from tqdm.contrib.logging import logging_redirect_tqdm

                if logging.root.handlers:  # messages go above the bar
                    stack.enter_context(logging_redirect_tqdm())
                bar_format = _FORMAT if total else "{n:.0f} s of audio [{elapsed}]"
                bar = tqdm(total=total, initial=position, bar_format=bar_format, leave=False)
                stack.callback(bar.close)

    with ExitStack() as stack:
        yield add_progress
