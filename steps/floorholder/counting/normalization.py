"""Normalization of the counter's MFCC inputs."""

import numpy as np

from floorholder.common.arrays import Floats

INPUT_DIMENSIONS = {"mfcc": 39, "segmenter": 3}
"""The paper's inputs, and the segmenter's log-posteriors of 0, 1 and 2 speakers."""

_STATIC_DIMENSIONS = 13
_SILENCE_LOG_ENERGY = -10.0
_MIN_ENERGY_RANGE = 5.0
_MAX_ENERGY_DELTA = 3.0


def normalize_mfcc(mfcc: Floats) -> Floats:
    """Cepstral mean normalization of [T, 39], with the log energy e scaled to about [0, 1].

        e' = max(e - p3, 0) / max(p95 - p3, _MIN_ENERGY_RANGE),  p = percentiles of e

    The minimum range keeps stationary noise near 0. Frames of digital silence (e at most
    _SILENCE_LOG_ENERGY) are excluded from the statistics, and set to 0.
    """
    has_signal = mfcc[:, 0] > _SILENCE_LOG_ENERGY
    if not has_signal.any():
        return np.zeros_like(mfcc)
    mean = mfcc.mean(axis=0, dtype=np.float64, where=has_signal[:, None])
    inputs: Floats = mfcc - mean.astype(np.float32)
    floor, peak = np.percentile(mfcc[has_signal, 0], [3, 95])
    inputs[:, 0] = np.maximum(mfcc[:, 0] - floor, 0) / max(peak - floor, _MIN_ENERGY_RANGE)
    inputs[~has_signal] = 0
    energy_deltas = inputs[:, _STATIC_DIMENSIONS::_STATIC_DIMENSIONS]
    energy_deltas.clip(-_MAX_ENERGY_DELTA, _MAX_ENERGY_DELTA, out=energy_deltas)
    return inputs
