"""Multichannel live audio: the downmix, and the channel features of personal microphones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from floorholder.audio.channels import ChannelMixer, has_personal_microphones
from floorholder.clustering.channel_features import compute_channel_features
from floorholder.common.arrays import STRIDE, Floats, normalize_l2
from floorholder.config.settings import ChannelMode

MAX_REFERENCE_STEPS = 500
"""Of the retained speech, evenly sampled. It bounds the time for a window's features."""


def mix_window(samples: Floats, mode: ChannelMode) -> tuple[Floats, Floats]:
    """The downmix [N] of `samples` [C, N], and levels [T, C], which have no rows for `mix`.

    The gains depend on these samples alone, so that no state grows with the stream.
    """
    mixer = ChannelMixer("mix" if mode == "mix" or len(samples) == 1 else "speakers")
    return mixer.mix_block(samples), mixer.get_levels()


class ChannelModel(NamedTuple):
    reference_levels: Floats
    """[steps * 8, C] of the retained speech. They give each channel's gain and noise floor."""

    def compute_features(self, levels: Floats) -> Floats:
        """`compute_channel_features` of a window: [T, C] -> [T / 8, C + 1]."""
        joined = np.concatenate([self.reference_levels, levels])
        return compute_channel_features(joined, len(joined))[len(self.reference_levels) // STRIDE :]


def fit_channel_model(
    subsegment_levels: Sequence[Floats], window_levels: Floats, mode: ChannelMode
) -> tuple[ChannelModel | None, Floats]:
    """The model, and the unit features [N, C + 1] of N `subsegment_levels` [steps * 8, C].

    Unless the channels are personal microphones, there is no model and there are no columns.
    """
    levels = np.concatenate([*subsegment_levels, window_levels])
    if not len(levels) or (mode == "auto" and not has_personal_microphones(levels)):
        return None, np.zeros((len(subsegment_levels), 0), np.float32)
    *starts, step_count = np.cumsum([0, *map(len, subsegment_levels)]) // STRIDE
    features = compute_channel_features(levels, len(levels))[:step_count]
    steps = levels[: step_count * STRIDE].reshape(step_count, STRIDE, -1)
    model = ChannelModel(np.concatenate(steps[:: 1 + step_count // MAX_REFERENCE_STEPS]))
    return model, normalize_l2(np.add.reduceat(features, starts))
