"""Resampling to 16 kHz without the offline reader's batching, which would add seconds of delay."""

import logging
from collections.abc import Iterable

import av
import numpy as np

from floorholder.audio.resampling import Resampler, convert_to_array
from floorholder.common.arrays import Floats

logger = logging.getLogger(__name__)


class FrameResampler:
    """The output is [C, n], for the first frame's `channel_count` C."""

    def __init__(self, channel_count: int, name: str) -> None:
        self._resampler, self._name = Resampler(name), name
        self._empty = np.zeros((channel_count, 0), np.float32)

    def resample_input(self, frame: av.AudioFrame) -> Floats:
        has_warned = self._resampler.zeroed_count > 0
        samples = self._join_frames(self._resampler.resample_frame(frame))
        if self._resampler.zeroed_count and not has_warned:
            logger.warning("%s: has NaN, infinite or huge samples; set to zero", self._name)
        return samples

    def flush(self) -> Floats:
        return self._join_frames(self._resampler.flush())

    def _join_frames(self, frames: Iterable[av.AudioFrame]) -> Floats:
        return np.concatenate([self._empty, *map(convert_to_array, frames)], axis=1)
