"""Channel features: the level differences between personal microphones, as a direction."""

import numpy as np

from floorholder.audio.channel_gain import LIVE_RANGE_DB
from floorholder.common.arrays import STRIDE, Floats, normalize_l2, split_into_blocks

RADIUS_DB = 14.0
"""The constant last coordinate: level differences this far from their mean lie at 45 degrees."""
MAX_ATTENUATION_DB = 25.0
"""The limit on a channel's level below the loudest, so that noise equals digital silence."""


def compute_channel_features(levels: Floats, num_frames: int) -> Floats:
    """Unit (level differences, RADIUS_DB), times loudness: [T, C] dB -> [T / 8, C + 1].

    Loudness is min(SNR / 15 dB, 1)^2 in the best channel. Gain only shifts the differences, and
    crosstalk is constant for a speaker, so neither matters. Empty `levels` give no columns.
    """
    if not len(levels):
        return np.zeros((-(-num_frames // STRIDE), 0), np.float32)
    decibels = 10 * np.log10(split_into_blocks(10 ** (levels / 10), STRIDE).mean(axis=1))
    floor, peak = np.percentile(decibels, [5, 99.5], axis=0)
    loudness = ((decibels - floor).max(axis=1, keepdims=True) / 15).clip(0, 1) ** 2
    # An unused input, which holds silence or steady noise, gets the minimum level.
    decibels -= np.where(peak - floor > LIVE_RANGE_DB, peak, 1000)
    decibels = np.maximum(decibels - decibels.max(axis=1, keepdims=True), -MAX_ATTENUATION_DB)
    decibels -= decibels.mean(axis=1, keepdims=True)
    decibels -= (decibels * loudness).sum(axis=0) / (loudness.sum() + 1e-6)
    augmented = np.pad(decibels, ((0, 0), (0, 1)), constant_values=RADIUS_DB)
    return np.asarray(normalize_l2(augmented) * loudness, np.float32)
