"""From pushed blocks of any size to hops at 16 kHz that do not depend on those sizes."""

from collections.abc import Iterator

import numpy as np

from floorholder.audio.reading import convert_to_frame
from floorholder.common.arrays import SAMPLE_RATE, Floats
from floorholder.streaming.resampling import FrameResampler
from floorholder.streaming.schedule import RESAMPLER_MARGIN


class HopSplitter:
    """The resampler gets its input at fixed boundaries: each hop's end plus RESAMPLER_MARGIN."""

    def __init__(self, sample_rate: int, channel_count: int, hop_samples: int) -> None:
        self._sample_rate, self._hop_samples = sample_rate, hop_samples
        self._resampler = FrameResampler(channel_count, "samples")
        self._input_blocks: list[Floats] = []
        self._input_count = self._hop_count = 0
        self._output: Floats = np.zeros((channel_count, 0), np.float32)

    def split_block(self, block: Floats) -> Iterator[Floats]:
        """The hops [C, hop_samples] that `block` [n, C] completes."""
        while len(block):
            hop_end = (self._hop_count + 1) * self._hop_samples * self._sample_rate // SAMPLE_RATE
            missing_count = hop_end + int(RESAMPLER_MARGIN * self._sample_rate) - self._input_count
            head, block = block[:missing_count], block[missing_count:]
            self._input_blocks.append(head.copy())  # the caller may reuse its buffer
            self._input_count += len(head)
            if len(head) == missing_count:
                self._hop_count += 1
                self._resample_input()
                yield from self._pop_hops()

    def flush(self) -> Iterator[Floats]:
        """The remaining hops. The last, and only the last, is shorter, and may be empty."""
        self._resample_input()
        self._output = np.hstack([self._output, self._resampler.flush()])
        yield from self._pop_hops()
        yield self._output

    def _resample_input(self) -> None:
        if self._input_blocks:
            frame = convert_to_frame(np.concatenate(self._input_blocks), self._sample_rate)
            self._input_blocks.clear()
            self._output = np.hstack([self._output, self._resampler.resample_input(frame)])

    def _pop_hops(self) -> Iterator[Floats]:
        while self._output.shape[1] >= self._hop_samples:
            hop, self._output = np.hsplit(self._output, [self._hop_samples])
            yield hop
