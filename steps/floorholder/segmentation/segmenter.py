"""The segmenter: the activity of up to three local speakers in each frame of a 10 s window."""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Protocol

import numpy as np

from floorholder.common.arrays import Floats, Ints
from floorholder.common.onnx_session import open_session, shrink_memory_arena
from floorholder.segmentation import filter_bank
from floorholder.segmentation.filter_bank import FILTER_STEP
from floorholder.segmentation.windows import WINDOW_SAMPLES

_WINDOW_OUTPUTS = filter_bank.count_filter_outputs(WINDOW_SAMPLES)
_HIGH_BAND_BIN, _MIN_HIGH_BAND_PROPORTION, _DITHER_GAIN = 148, 1e-3, 0.015
_VARIANCE_EPSILON = np.float32(1e-12)  # The original 1e-5 makes the output depend on gain.


class Segmenter(Protocol):
    """What `floorholder.diarize` takes as `segmenter=`. Several threads may call it at once."""

    def __call__(self, samples: Floats, starts: Ints) -> Floats:
        """Log powerset posteriors [W, 589, 7] of the 10 s windows at the samples `starts` [W].

        `samples` [N] are at 16 kHz, and those past the end count as zero. The classes are none,
        a, b, c, ab, ac and bc, for a window's three local speakers. Row i is centred on sample
        495 + 270 i of its window.
        """


class PyannoteSegmenter:
    """pyannote's segmentation 3.0, as `graphs.py` rebuilds it."""

    def __init__(self, graphs: Sequence[bytes]) -> None:
        self._responses = np.load(io.BytesIO(graphs[0]))
        self._convolutions, self._recurrent = map(open_session, graphs[1:])

    def __call__(self, samples: Floats, starts: Ints) -> Floats:
        """Dynamic quantization depends on the batch, so reproducible output needs equal batches."""
        samples = samples[starts[0] : starts[-1] + WINDOW_SAMPLES]
        starts = starts - starts[0]
        samples = np.pad(samples - samples.mean(), (0, starts[-1] + WINDOW_SAMPLES - len(samples)))
        return self.classify_windows(self._filter_windows(samples, starts))

    def _filter_windows(self, samples: Floats, starts: Ints) -> Iterator[tuple[Floats, Floats]]:
        """Each window's samples and filter outputs. Overlapping windows share the filtering."""
        for run in np.split(starts, np.flatnonzero(np.diff(starts) >= WINDOW_SAMPLES) + 1):
            filtered = self.apply_filters(samples[run[0] : run[-1] + WINDOW_SAMPLES])
            for start in run:
                outputs = filtered[..., (start - run[0]) // FILTER_STEP :][..., :_WINDOW_OUTPUTS]
                yield samples[start : start + WINDOW_SAMPLES], outputs

    def classify_windows(self, windows: Iterable[tuple[Floats, Floats]]) -> Floats:
        """[W, rows, 7] from windows of equal length: their samples and `apply_filters` outputs."""
        convolved = []
        for samples, (high, low) in windows:
            inputs = {
                "high": high[None, :, None],
                "low": low[None, :, None],
                "mean": np.array(samples.mean()),
                "deviation": np.array(np.sqrt(samples.var() + _VARIANCE_EPSILON)),
            }
            convolved.append(self._convolutions.run(None, inputs)[0][0, :, 0].T)
        log_posteriors: Floats = self._recurrent.run(None, {"x0": np.stack(convolved, axis=1)})[0]
        return log_posteriors.transpose(1, 0, 2)

    def release_memory(self) -> None:
        shrink_memory_arena(self._recurrent, {"x0": np.zeros((1, 1, 60), np.float32)})

    def apply_filters(self, samples: Floats) -> Floats:
        return filter_bank.apply_filters(samples, self._responses)


def fill_empty_band(samples: Floats, power: Floats) -> Floats:
    """Add high-pass dither to narrowband `samples` [N], whose spectra are `power` [T, 256].

    Narrowband means under _MIN_HIGH_BAND_PROPORTION of the power from _HIGH_BAND_BIN (4.6 kHz) up.
    The segmenter normalizes each band, which amplifies leakage in an empty one and misses speech.
    """
    bin_power = power.sum(axis=0)
    if bin_power[_HIGH_BAND_BIN:].sum() >= _MIN_HIGH_BAND_PROPORTION * bin_power.sum():
        return samples
    dither = _generate_dither(len(samples).bit_length())[: len(samples)]
    dithered: Floats = samples + dither * (_DITHER_GAIN * samples.std())
    return dithered


@cache
def _generate_dither(log2_length: int) -> Floats:
    """The second difference of white noise. A shorter one is the start of a longer one."""
    noise: Floats = np.random.default_rng(0).standard_normal(2**log2_length + 2, np.float32)
    return np.diff(noise, 2)
