"""A recording's samples in a temporary file, which ASR reads once the turns are known."""

import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from floorholder.audio.channels import ChannelMixer
from floorholder.audio.recording import Recording
from floorholder.common.arrays import FRAME_SHIFT, Floats, Ints
from floorholder.datatypes.spans import Span

_FLOAT16_MAX = float(np.finfo(np.float16).max)


class MonoAudioCache:
    """Iterating over `recording` fills the cache, so a pipe works and nothing is decoded twice.

    The file has interleaved float16 columns: the downmix, then any channels that may be people.
    """

    def __init__(self, recording: Recording, channels: Literal["auto", "mix", "speakers"]) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._mixer, self._column_count = ChannelMixer(channels), 1

        def read_blocks(gaps: list[Span]) -> Iterator[Floats]:
            for block in recording.read(gaps):
                columns = [self._mixer.mix_block(block)]
                if len(block) > 1 and channels != "mix":
                    columns += list(block)
                self._column_count = len(columns)
                samples = np.column_stack(columns).clip(-_FLOAT16_MAX, _FLOAT16_MAX)
                self._file.write(samples.astype(np.float16).tobytes())
                yield block

        self.recording = replace(recording, read=read_blocks)

    def close(self) -> None:
        self._file.close()

    def get_levels(self) -> Floats:
        """[T, C] dB; no rows unless the channels are people."""
        return self._mixer.get_levels() if self._column_count > 1 else np.zeros((0, 1), np.float32)

    def read_samples(self, frames: Ints, channel: int | None = None) -> Floats:
        """The ascending `frames`, concatenated, of a `channel` counted from 1 or of the downmix."""
        frame_bytes, parts = 2 * FRAME_SHIFT * self._column_count, []
        with self._lock:
            for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1):
                self._file.seek(int(run[0]) * frame_bytes)
                byte_count = len(run) * frame_bytes
                parts.append(self._file.read(byte_count).ljust(byte_count, b"\0"))
        samples = np.frombuffer(b"".join(parts), np.float16)
        return samples[channel or 0 :: self._column_count].astype(np.float32)
