"""A recording as the user gave it: a file, a file object, or samples in memory."""

import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from floorholder.audio.reading import (
    Source,
    is_seekable,
    read_blocks,
    read_header_duration,
    sample_blocks,
)
from floorholder.common.arrays import Floats
from floorholder.datatypes.spans import Span


@dataclass
class Recording:
    """Iterating gives its blocks [channels, n] at 16 kHz, and fills in the last two fields."""

    read: Callable[[list[Span]], Iterator[Floats]]
    path: Path | None = None
    seconds: float | None = None
    """As far as it is known without decoding."""
    gaps: list[Span] = field(default_factory=list)
    fingerprint: str = ""
    """Identifies the samples, independently of the file's name."""

    @classmethod
    def from_file(cls, path: Path, track: int | None = None) -> Recording:
        is_pipe = os.path.exists(path) and not path.is_file()  # noqa: PTH110 (it never raises)
        return cls(partial(read_blocks, path, track=track), path, _read_duration(path, is_pipe))

    @classmethod
    def from_stream(cls, file: IO[bytes], name: str, track: int | None = None) -> Recording:
        read = partial(read_blocks, file, track=track, name=name)
        return cls(read, None, _read_duration(file, is_pipe=not is_seekable(file)))

    @classmethod
    def from_samples(cls, samples: ArrayLike, rate: int) -> Recording:
        sample_blocks(samples, rate)  # raises now if they are invalid
        seconds = max(np.shape(samples)) / rate if np.size(samples) else 0
        return cls(lambda _: sample_blocks(samples, rate), None, seconds)

    def __iter__(self) -> Iterator[Floats]:
        checksum, length, self.gaps = 0, 0, []
        for block in self.read(self.gaps):
            checksum, length = zlib.crc32(block.data, checksum), length + block.size
            yield block
        self.fingerprint = f"{length}-{checksum:08x}"


def _read_duration(source: Source, is_pipe: bool) -> float | None:
    try:  # a pipe would not give its header twice
        return None if is_pipe else read_header_duration(source)
    except Exception:
        return 0.0  # reading it will report the cause
