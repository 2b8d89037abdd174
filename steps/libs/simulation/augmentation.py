"""Audio augmentation. Samples are [N] at 16 kHz."""

import io

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from floorholder.common.arrays import SAMPLE_RATE, Floats
from floorholder.dsp.mfcc import build_dct_basis

_HOP = 256
_WINDOW = np.sin(np.pi * np.arange(2 * _HOP) / (2 * _HOP)).astype(np.float32)
_ENVELOPE_BASIS = build_dct_basis(_HOP + 1, 28)
_TAPS = 256
_BIN_FREQUENCIES = np.fft.rfftfreq(_TAPS, 1 / SAMPLE_RATE)
_TELEPHONE_CODECS = (("WAV", "ULAW"), ("WAV", "GSM610"))
_WIDEBAND_CODECS = (("MP3", "MPEG_LAYER_III"), ("WAV", "IMA_ADPCM"), ("WAV", "IMA_ADPCM"))


def convert_decibels(decibels: float) -> np.float32:
    """The amplitude gain 10^(decibels / 20)."""
    return np.float32(10 ** (decibels / 20))


def draw_gain(rng: np.random.Generator, min_db: float, max_db: float) -> np.float32:
    """An amplitude gain that is uniform in dB."""
    return convert_decibels(rng.uniform(min_db, max_db))


def normalize_power(samples: Floats) -> Floats:
    scaled: Floats = samples / (samples.std() + np.float32(1e-9))
    return scaled


def draw_excerpt(rng: np.random.Generator, samples: Floats, length: int) -> Floats:
    """`length` samples from a random offset. Shorter input is looped."""
    if len(samples) <= length:
        samples = np.tile(samples, length // len(samples) + 2)
    start = rng.integers(len(samples) - length)
    return samples[start : start + length].astype(np.float32)


def change_speed(samples: Floats, speed: float) -> Floats:
    """Speed perturbation, which scales pitch and formants alike: [N] -> [about N / speed]."""
    input_size = fft.next_fast_len(len(samples), real=True)
    output_size = fft.next_fast_len(round(input_size / speed))
    resampled: Floats = fft.irfft(fft.rfft(samples, input_size), output_size)[
        : len(samples) * output_size // input_size
    ]
    return resampled * np.float32(output_size / input_size)


def shift_formants(samples: Floats, factor: float) -> Floats:
    """Scale the frequency axis of the spectral envelope by `factor`, and keep the harmonics.

    The envelope is the first 28 cepstra of each STFT frame. Its change is limited to e^(+-3).
    """
    padded = np.pad(samples, (_HOP, 2 * _HOP))
    spectra = fft.rfft(sliding_window_view(padded, 2 * _HOP)[::_HOP] * _WINDOW)
    cepstra = np.log(np.abs(spectra) + 1e-3) @ _ENVELOPE_BASIS
    bins = np.arange(_HOP + 1)
    warped_basis = np.array(
        [np.interp(bins / factor, bins, basis) for basis in _ENVELOPE_BASIS.T], np.float32
    )
    spectra *= np.exp((cepstra @ (warped_basis - _ENVELOPE_BASIS.T)).clip(-3, 3))
    halves = (fft.irfft(spectra) * _WINDOW).reshape(-1, 2, _HOP)
    output: Floats = (halves[1:, 0] + halves[:-1, 1]).ravel()[: len(samples)]
    return output


def change_voice(samples: Floats, speed: float, pitch: float) -> Floats:
    """`speed` scales pitch and formants (a new speaker); `pitch` only the pitch (the same one).

    [N] -> [about N / (speed * pitch)], at the same power.
    """
    changed = samples if speed * pitch == 1 else change_speed(samples, speed * pitch)
    if pitch != 1:
        changed = normalize_power(shift_formants(changed, 1 / pitch)) * samples.std()
    return changed


def draw_equalizer(rng: np.random.Generator, decibels: float) -> Floats:
    """The impulse response of a random smooth frequency response, as of a microphone.

    gain(m) in dB = decibels * sum_k z_k cos(pi k m) / k^0.7, for k = 1..8, z_k ~ N(0, 1) and the
    mel frequency m scaled to [0, 1].
    """
    mel = np.log1p(_BIN_FREQUENCIES / 700) / np.log1p(_BIN_FREQUENCIES[-1] / 700)
    orders = np.arange(1, 9)
    shape = np.cos(np.pi * np.outer(mel, orders)) @ (rng.standard_normal(8) / orders**0.7)
    return design_filter(10 ** (decibels * shape / 20))


def draw_bandpass(rng: np.random.Generator) -> Floats:
    """A random Butterworth-shaped band-pass, as of a telephone line (60%) or a low bit rate."""
    is_telephone = rng.random() < 0.6
    low_hertz = rng.uniform(100, 420) if rng.random() < 0.7 else 20
    high_hertz = rng.uniform(3200, 4000) if is_telephone else rng.uniform(4000, 7500)
    highpass_gain = (
        1 + (low_hertz / np.maximum(_BIN_FREQUENCIES, 1)) ** rng.choice([4, 8])
    ) ** -0.5
    return design_filter(
        highpass_gain * (1 + (_BIN_FREQUENCIES / high_hertz) ** rng.uniform(30, 120)) ** -0.5
    )


def design_filter(gains: Floats) -> Floats:
    """The impulse response that has these gains at 129 frequencies from 0 to 8 kHz."""
    taps: Floats = np.roll(fft.irfft(gains), _TAPS // 2) * np.hanning(_TAPS + 1)[:-1]
    return taps.astype(np.float32)


def apply_filter(samples: Floats, response: Floats) -> Floats:
    """Convolve with a linear-phase `response` from `design_filter`, and remove its delay."""
    start = len(response) // 2
    output: Floats = signal.oaconvolve(samples, response)[start : start + len(samples)]
    return output


def add_echo(rng: np.random.Generator, response: Floats, room: Floats) -> Floats:
    """Add to `response` a loudspeaker echo through `room`: 60 to 450 ms later, at -14 to -1 dB."""
    delay = int(rng.uniform(0.06, 0.45) * SAMPLE_RATE)
    echo = signal.fftconvolve(response, apply_filter(room, draw_equalizer(rng, 3)))
    echo *= np.linalg.norm(response) / np.linalg.norm(echo) * draw_gain(rng, -14, -1)
    combined: Floats = np.pad(echo, (delay, 0))
    combined[: len(response)] += response
    return combined


def apply_codec(rng: np.random.Generator, samples: Floats) -> Floats:
    """Encode and decode with a random telephone codec at 8 kHz (40%) or a wideband codec."""
    is_narrowband = rng.random() < 0.4
    codecs = _TELEPHONE_CODECS if is_narrowband else _WIDEBAND_CODECS
    container, codec = codecs[int(rng.integers(len(codecs)))]
    peak = np.abs(samples).max() / 0.7 + 1e-9
    resampled = signal.resample_poly(samples / peak, 1, 1 + is_narrowband)
    encoded = io.BytesIO()
    soundfile.write(
        encoded, resampled.clip(-1, 1), SAMPLE_RATE // (1 + is_narrowband), codec, format=container
    )
    encoded.seek(0)
    decoded = soundfile.read(encoded, len(resampled), dtype="float32", fill_value=0)[0]
    output: Floats = signal.resample_poly(decoded, 1 + is_narrowband, 1)[: len(samples)] * peak
    return output.astype(np.float32)
