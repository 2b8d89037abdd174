"""When the online decoder runs. Lengths are in steps of 80 ms."""

from numbers import Real
from typing import NamedTuple

from floorholder.common.arrays import FRAME_SHIFT, SAMPLE_RATE, STRIDE
from floorholder.common.errors import InputError

STEP_SAMPLES = STRIDE * FRAME_SHIFT
DEFAULT_LATENCY, MIN_LATENCY = 1.0, 0.5
MAX_USEFUL_LATENCY = 5.0
"""Seconds. A higher latency gets this one's schedule."""
RESAMPLER_MARGIN = 0.01
"""Seconds of input past the end of a hop that the resampler's filter needs."""
HOP_PROPORTION, MIN_HOP_STEPS = 5 / 12, 5
"""hop = max(latency * HOP_PROPORTION, MIN_HOP_STEPS). A shorter hop leaves more lookahead, which
is more accurate, and takes more updates."""


class Schedule(NamedTuple):
    """The next update follows after one hop or after two.

    Until then, an update may leave the last `latency_steps` - hops * `hop_steps` undecided.
    """

    latency_steps: int
    hop_steps: int

    @classmethod
    def from_latency(cls, latency: float) -> Schedule:
        if isinstance(latency, bool) or not isinstance(latency, Real) or not latency >= MIN_LATENCY:
            raise InputError(f"latency is {latency!r}, but must be {MIN_LATENCY} seconds or more")
        seconds = min(latency, MAX_USEFUL_LATENCY) - RESAMPLER_MARGIN
        latency_steps = int(seconds * SAMPLE_RATE) // STEP_SAMPLES
        return cls(latency_steps, max(round(latency_steps * HOP_PROPORTION), MIN_HOP_STEPS))

    @property
    def hop_samples(self) -> int:
        return self.hop_steps * STEP_SAMPLES

    def get_lookahead_frames(self, hop_count: int) -> int:
        """Of 10 ms. It is not positive if the next update cannot wait for `hop_count` hops."""
        return (self.latency_steps - hop_count * self.hop_steps) * STRIDE
