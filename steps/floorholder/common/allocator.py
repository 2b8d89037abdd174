"""Limits on glibc's heap retention, which keep hours of audio within a few hundred megabytes."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

LONG_RECORDING_FRAMES = 360_000
"""Above this length, the memory saved is worth the time spent returning it to the system."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LOW_THRESHOLD = 1 << 20
_DEFAULT_THRESHOLD = 1 << 25  # the upper limit of glibc's dynamic adjustment
_is_tuning_allowed = False


def allow_allocator_tuning() -> None:
    """For an entry point that owns its process. The library never tunes a host's allocator."""
    global _is_tuning_allowed
    _is_tuning_allowed = sys.platform == "linux"


@contextmanager
def limit_heap_retention(num_frames: int) -> Iterator[None]:
    """Lower glibc's mmap and trim thresholds to 1 MiB, so that freed arrays return to the OS.

    Does nothing without glibc or `allow_allocator_tuning`, or if `num_frames` is at most
    `LONG_RECORDING_FRAMES`.
    """
    libc = ctypes.CDLL(None) if _is_tuning_allowed and num_frames > LONG_RECORDING_FRAMES else None
    if libc is None or not hasattr(libc, "malloc_trim"):
        yield
        return
    libc.malloc_trim(0)
    libc.mallopt(_M_MMAP_THRESHOLD, _LOW_THRESHOLD)
    libc.mallopt(_M_TRIM_THRESHOLD, _LOW_THRESHOLD)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_THRESHOLD, _DEFAULT_THRESHOLD)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _DEFAULT_THRESHOLD)
