"""What the offline pass at the end of a stream needs, in unnamed temporary files."""

import io
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from floorholder.audio.recording import Recording
from floorholder.audio.resampling import BLOCK_SAMPLES
from floorholder.common.arrays import SAMPLE_RATE, Floats
from floorholder.turns import Turn


class StreamSpool:
    """The samples are float32 at 16 kHz: 230 MB per hour and channel."""

    def __init__(self) -> None:
        self._audio_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._turn_file = tempfile.TemporaryFile()  # noqa: SIM115
        self._channel_count, self._sample_count = 1, 0

    def close(self) -> None:
        self._audio_file.close()
        self._turn_file.close()

    def append_hop(self, hop: Floats, pieces: Sequence[Turn]) -> None:
        """`hop` is [C, n]."""
        for file, content in (
            (self._audio_file, hop.T.tobytes()),
            (self._turn_file, pickle.dumps(pieces)),
        ):
            file.seek(0, io.SEEK_END)
            file.write(content)
        self._channel_count = len(hop)
        self._sample_count += hop.shape[1]

    def read_turns(self) -> Iterator[Turn]:
        self._turn_file.seek(0)
        with suppress(EOFError):
            while True:
                yield from pickle.load(self._turn_file)

    def open_recording(self) -> Recording:
        return Recording(
            lambda _gaps: self._read_blocks(), seconds=self._sample_count / SAMPLE_RATE
        )

    def _read_blocks(self) -> Iterator[Floats]:
        """Blocks of the offline reader's size, as the downmix depends on it."""
        self._audio_file.seek(0)
        while content := self._audio_file.read(
            BLOCK_SAMPLES * self._channel_count * np.float32().itemsize
        ):
            yield np.frombuffer(content, np.float32).reshape(-1, self._channel_count).T.copy()
