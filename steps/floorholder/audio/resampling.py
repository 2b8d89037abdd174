"""Decoded frames of any size, rate and sample format as equal blocks at 16 kHz."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import av
import av.filter
import numpy as np

from floorholder.common.arrays import SAMPLE_RATE, Floats
from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_CHANNELS, MAX_HOURS, MAX_RATE, MAX_SECONDS, MIN_RATE

logger = logging.getLogger(__name__)

BLOCK_SAMPLES = 10 * SAMPLE_RATE
BATCH_SAMPLES = 1 << 16
"""Samples given to the resampler at once. A call for each packet would cost more than decoding."""
MAX_SAMPLE_VALUE = 65536.0
"""Floats may pass 1, and some programs store them on the 16-bit scale. Past this is damage."""
HEADROOM = 10.0
"""Past full scale, samples are clipped at so many times the 95th percentile of those around."""


def resample_to_blocks(frames: Iterable[av.AudioFrame], name: str) -> Iterator[Floats]:
    """Float32 [channels, BLOCK]; only the last is shorter. `name` is for messages."""
    queue = av.AudioFifo()
    for frame in _resample_frames(frames, name):
        frame.pts = None
        queue.write(frame)
        if queue.samples_written > MAX_SECONDS * SAMPLE_RATE:
            raise make_duration_error(name)
        yield from map(convert_to_array, queue.read_many(BLOCK_SAMPLES))
    if rest := queue.read():
        yield convert_to_array(rest)


def check_shape(channels: int, rate: float, name: str) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{name}: has {channels} channels; the limit is {MAX_CHANNELS}")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"{name}: sample rate {rate} Hz is not from {MIN_RATE} to {MAX_RATE}")


def make_duration_error(name: str) -> InputError:
    return InputError(f"{name}: longer than the limit of {MAX_HOURS} hours; split it")


class Resampler:
    """To interleaved floats at 16 kHz, with the channels of the first frame.

    Joined files and broadcasts change their rate or channels on the way. PyAV's AudioResampler
    does not allow that, and its threads would block a forked child that frees it.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._graph: Any = None
        self._layout: str | None = None
        self._input_shape: tuple[str, str, int] | None = None
        self.input_count = self.zeroed_count = self.huge_count = 0
        """Input samples: all, those that `repair_samples` zeroed, and the finite ones of those."""

    def resample_frame(self, frame: av.AudioFrame) -> Iterator[av.AudioFrame]:
        shape = frame.format.name, frame.layout.name, frame.sample_rate
        if shape != self._input_shape:
            check_shape(frame.layout.nb_channels, frame.sample_rate, self._name)
            yield from self.flush()
            self._layout = self._layout or frame.layout.name
            self._graph, self._input_shape = _create_graph(frame, self._layout), shape
        zeroed_count, huge_count = repair_samples(frame)
        self.input_count += frame.samples * frame.layout.nb_channels
        self.zeroed_count += zeroed_count
        self.huge_count += huge_count
        frame.pts = None
        yield from self._run_graph(frame)

    def flush(self) -> Iterator[av.AudioFrame]:
        if self._input_shape:
            self._input_shape = None
            yield from self._run_graph(None)

    def _run_graph(self, frame: av.AudioFrame | None) -> Iterator[av.AudioFrame]:
        self._graph.push(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                yield self._graph.pull()


def _resample_frames(frames: Iterable[av.AudioFrame], name: str) -> Iterator[av.AudioFrame]:
    resampler = Resampler(name)
    for batch in _batch_frames(frames):
        yield from resampler.resample_frame(batch)
    yield from resampler.flush()
    if resampler.huge_count > resampler.input_count / 2:
        raise InputError(f"{name}: most samples are huge; floats should lie from -1 to 1")
    if count := resampler.zeroed_count:
        logger.warning("%s: %d samples were NaN, infinite or huge; set to zero", name, count)


def _create_graph(template: av.AudioFrame, layout: str) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_abuffer(None, template.sample_rate, template.format, template.layout)
    options = {"sample_fmts": "flt", "sample_rates": str(SAMPLE_RATE)}
    converter = graph.add("aformat", channel_layouts=layout, **options)
    graph.link_nodes(source, converter, graph.add("abuffersink")).configure()
    return graph


def _batch_frames(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # The frame is of another shape than those before it.
            yield from queue.read_many(BATCH_SAMPLES, partial=True)
            queue = av.AudioFifo()
            queue.write(frame)
        if queue.samples >= BATCH_SAMPLES:
            yield from queue.read_many(BATCH_SAMPLES)
    yield from queue.read_many(BATCH_SAMPLES, partial=True)


def repair_samples(frame: av.AudioFrame) -> tuple[int, int]:
    """Zero invalid samples before resampling spreads them. Count them all, and the finite ones."""
    if not frame.format.name.startswith(("flt", "dbl")):
        return 0, 0
    length = frame.samples * (1 if frame.format.is_planar else frame.layout.nb_channels)
    zeroed = huge = 0
    for plane in frame.planes:
        samples = _view_samples(plane, frame.format.bytes, length)
        magnitudes = np.abs(samples)
        if not magnitudes.max() <= 2:
            is_invalid = ~(magnitudes <= MAX_SAMPLE_VALUE)
            zeroed += int(is_invalid.sum())
            huge += int(np.isfinite(magnitudes[is_invalid]).sum())
            samples[is_invalid] = magnitudes[is_invalid] = 0
            # One outlier packet would mask the seconds around it.
            limit = max(2, HEADROOM * np.percentile(magnitudes, 95))
            samples.clip(-limit, limit, out=samples)
    return zeroed, huge


def convert_to_array(frame: av.AudioFrame) -> Floats:
    channels = frame.layout.nb_channels
    samples = _view_samples(frame.planes[0], frame.format.bytes, frame.samples * channels)
    return samples.reshape(-1, channels).T.copy()


def _view_samples(plane: Any, float_bytes: int, count: int) -> Floats:
    """The first floats of a plane, without a copy. FFmpeg pads what follows them."""
    return np.frombuffer(plane, f"f{float_bytes}", count)
