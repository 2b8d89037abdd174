"""The raw PCM input and the JSON lines output of `floorholder stream` and /v1/stream."""

import json

import numpy as np

from floorholder.common.arrays import Ints
from floorholder.turns import Turn

PCM_DTYPE = np.dtype("<i2")


class PcmParser:
    """Interleaved signed 16-bit little-endian samples, cut at any byte."""

    def __init__(self, channel_count: int) -> None:
        self._channel_count, self._remainder = channel_count, b""

    def parse_bytes(self, content: bytes) -> Ints:
        """The complete samples so far, [n, C]."""
        content = self._remainder + content
        end = len(content) - len(content) % (PCM_DTYPE.itemsize * self._channel_count)
        self._remainder = content[end:]
        return np.frombuffer(content[:end], PCM_DTYPE).reshape(-1, self._channel_count)


def format_turn(turn: Turn) -> str:
    """One JSON object without a line break, with the keys of the JSON export's turns."""
    return json.dumps(turn._asdict(), ensure_ascii=False)
