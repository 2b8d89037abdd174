"""Mixing of single-speaker speech by a timeline, with reverberation and noise."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import oaconvolve

from floorholder.common.arrays import FRAME_SHIFT, Bools, Floats, find_runs
from libs.simulation.augmentation import convert_decibels, draw_gain

_MAX_GAP_FRAMES = 15  # a gap up to this long, such as a stop closure, counts as speech
_MIN_SPEECH_FRAMES = 8  # a shorter run between pauses is a click
_RAMP = np.linspace(0, 1, 80, dtype=np.float32)
_SPEAKER_GAIN_STD_DB = 2.5
_TURN_GAIN_STD_DB = 1.5
_NOISE_FLOOR_DB = -50  # no microphone gives digital silence


def trim_pauses(samples: Floats) -> Floats:
    """Energy-based VAD: the speech alone, in whole frames at unit power. [N] -> [N'], N' >= 0."""
    frames = samples[: len(samples) // FRAME_SHIFT * FRAME_SHIFT].reshape(-1, FRAME_SHIFT)
    if not frames.any():
        return samples[:0]
    level = 10 * np.log10(frames.var(axis=1) + 1e-12)
    floor, peak = np.percentile(level, [5, 95])
    # 10 dB above the noise floor, but 18 to 32 dB below the peak: the input may have no pauses.
    is_speech = level > np.clip(floor + 10, peak - 32, peak - 18)
    for start, end in find_runs(~is_speech):
        is_speech[start:end] = start > 0 and end < len(is_speech) and end - start <= _MAX_GAP_FRAMES
    phrases = [
        apply_fades(frames[start:end].ravel() - frames[start:end].mean())
        for start, end in find_runs(is_speech)
        if end - start >= _MIN_SPEECH_FRAMES
    ]
    joined = np.concatenate([samples[:0], *phrases])
    return joined / joined.std() if joined.any() else samples[:0]


def mix_speakers(
    rng: np.random.Generator, activity: Bools, speech: Sequence[Floats], responses: Floats
) -> Floats:
    """Convolve each speaker's turns with their room responses, and sum: [channels, samples].

    `activity` is [T, P], `responses` [channels, P, taps]. Speech is used in order, and there must
    be enough for the speaker's frames. Speech of unit power comes out at about unit power.
    """
    num_samples = len(activity) * FRAME_SHIFT
    mixture = np.zeros((len(responses), num_samples + responses.shape[2]), dtype=np.float32)
    for speaker, voice in enumerate(speech):
        speaker_gain_db = rng.normal(0, _SPEAKER_GAIN_STD_DB)
        offset = 0
        for start, end in find_runs(activity[:, speaker]) * FRAME_SHIFT:
            turn = apply_fades(voice[offset : offset + end - start])
            offset += end - start
            turn *= convert_decibels(rng.normal(speaker_gain_db, _TURN_GAIN_STD_DB))
            reverberant = oaconvolve(turn[None], responses[:, speaker], axes=1)
            mixture[:, start : start + reverberant.shape[1]] += reverberant
    return mixture[:, :num_samples]


def add_noise(rng: np.random.Generator, mixture: Floats, noise: Floats, snr_db: float) -> Floats:
    """Add `noise` [N], looped, to each channel at `snr_db` below speech of unit power."""
    scaled = noise * convert_decibels(-snr_db) / noise.std()
    offsets = rng.integers(len(noise), size=len(mixture))
    noisy: Floats = mixture + [
        np.resize(np.roll(scaled, offset), mixture.shape[1]) for offset in offsets
    ]
    return noisy


def simulate_microphone(rng: np.random.Generator, mixture: Floats) -> Floats:
    """Add a microphone's noise floor, and set the peak between -12 and -1 dBFS."""
    recorded: Floats = mixture + convert_decibels(_NOISE_FLOOR_DB) * rng.standard_normal(
        mixture.shape, dtype=np.float32
    )
    recorded *= draw_gain(rng, -12, -1) / np.abs(recorded).max()
    return recorded


def apply_fades(samples: Floats) -> Floats:
    """A float32 copy with 5 ms ramps at both ends, so that a cut makes no click."""
    faded = samples.astype(np.float32)
    faded[: len(_RAMP)] *= _RAMP
    faded[-len(_RAMP) :] *= _RAMP[::-1]
    return faded
