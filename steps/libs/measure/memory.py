"""The current memory of a process, on Linux."""

import mmap
from pathlib import Path


def read_resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6
