"""The segmenter's sinc filters, by overlap-save convolution.

Each band has an even and an odd filter, which are the real and imaginary part of one complex
filter. Keeping every tenth output aliases the spectrum tenfold, so each bin of a short inverse FFT
is a sum of ten products, and all bands together are one small matrix product.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from floorholder.common.arrays import Floats

_TAPS, _DECIMATION, _POOL_SIZE = 251, 10, 3
FILTER_STEP = _POOL_SIZE * _DECIMATION
FILTER_SPAN = _TAPS + FILTER_STEP - _DECIMATION
"""Output i of `apply_filters` depends on FILTER_SPAN samples, from sample i * FILTER_STEP."""
_BIN_COUNT = 256
_FFT_SIZE = _BIN_COUNT * _DECIMATION
_BLOCKS_PER_BATCH = 16  # fits the CPU cache


def compute_frequency_responses(taps: Floats) -> NDArray[np.complex64]:
    """The even filters, then the odd ones [2 * bands, 251] -> [bins, aliases, bands]."""
    even, odd = np.split(taps.astype(np.float64), 2)
    responses = np.fft.ifft(even + 1j * odd, _FFT_SIZE) * (_FFT_SIZE / _DECIMATION**0.5)
    return np.ascontiguousarray(responses.reshape(-1, _DECIMATION, _BIN_COUNT).T, np.complex64)


def count_filter_outputs(sample_count: int) -> int:
    return (sample_count - FILTER_SPAN) // FILTER_STEP + 1


def apply_filters(samples: Floats, responses: NDArray[np.complex64]) -> Floats:
    """The maximum and the minimum of each three outputs: [N] -> [2, 2 * bands, about N / 30]."""
    output_count, block_outputs = map(count_filter_outputs, (len(samples), _FFT_SIZE))
    blocks = sliding_window_view(np.pad(samples, (0, _FFT_SIZE)), _FFT_SIZE)
    blocks = blocks[: output_count * FILTER_STEP : block_outputs * FILTER_STEP]
    band_count = responses.shape[2]
    extrema = np.empty((2, 2, band_count, len(blocks), block_outputs), np.float32)
    for start in range(0, len(blocks), _BLOCKS_PER_BATCH):
        batch = slice(start, start + _BLOCKS_PER_BATCH)
        # numpy's default scaling takes a path that is several times slower in single precision.
        spectra = np.fft.fft(blocks[batch], norm="ortho").reshape(-1, _DECIMATION, _BIN_COUNT)
        aliased = spectra.transpose(2, 0, 1).copy() @ responses
        outputs = np.fft.ifft(aliased, axis=0, norm="ortho", out=aliased).view(np.float32)
        pools = outputs[: block_outputs * _POOL_SIZE].reshape(
            block_outputs, _POOL_SIZE, -1, band_count, 2
        )
        extrema[0, :, :, batch], extrema[1, :, :, batch] = pools.max(1).T, pools.min(1).T
    return extrema.reshape(2, 2 * band_count, -1)[:, :, :output_count]
