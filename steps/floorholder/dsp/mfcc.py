"""Kaldi's spectral features, with `--dither=0 --snip-edges=false`."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from floorholder.common.arrays import FRAME_SHIFT, SAMPLE_RATE, Floats, count_frames

FRAME_LENGTH = 400
FFT_SIZE = 512
MARGIN = (FRAME_LENGTH - FRAME_SHIFT) // 2
PREEMPHASIS = 0.97
LIFTER = 22
INT16_SCALE = 32768.0
FLOOR = np.finfo(np.float32).eps

HAMMING = np.hamming(FRAME_LENGTH).astype(np.float32)
POVEY = (np.hanning(FRAME_LENGTH) ** 0.85).astype(np.float32)


def cut_frames(samples: Floats) -> Floats:
    """Every whole frame of the samples, as a view: [N] -> [T, 400]."""
    if len(samples) < FRAME_LENGTH:
        return np.zeros((0, FRAME_LENGTH), np.float32)
    return sliding_window_view(samples, FRAME_LENGTH)[::FRAME_SHIFT]


def cut_centered_frames(samples: Floats) -> Floats:
    """Frames centred on the frame grid, the signal mirrored at both ends: [N] -> [T, 400]."""
    if not len(samples):
        return cut_frames(samples)
    padded = np.pad(samples, (MARGIN, FRAME_LENGTH), mode="symmetric")
    return cut_frames(padded)[: count_frames(len(samples))]


def compute_power_spectrum(frames: Floats, window: Floats = POVEY) -> tuple[Floats, Floats]:
    """Power [T, 256] and raw energy [T] of frames [T, 400], in the scale of the samples."""
    centered = frames - frames.mean(axis=1, keepdims=True)
    energy = np.einsum("tn,tn->t", centered, centered)
    padded = np.zeros((len(frames), FFT_SIZE), np.float32)
    emphasized = padded[:, :FRAME_LENGTH]
    np.multiply(centered[:, :-1], -PREEMPHASIS, out=emphasized[:, 1:])
    emphasized[:, 0] = -PREEMPHASIS * centered[:, 0]
    emphasized += centered
    emphasized *= window
    # numpy's default scaling takes a path that is several times slower in single precision.
    spectrum = np.fft.rfft(padded, norm="ortho")[:, : FFT_SIZE // 2]
    return (spectrum.real**2 + spectrum.imag**2) * FFT_SIZE, energy


@cache
def build_mel_filters(num_bins: int, low: float = 20.0, high: float = SAMPLE_RATE / 2) -> Floats:
    """Triangular filters, evenly spaced in mel between two frequencies: [256, num_bins]."""
    mel = np.log1p(np.arange(FFT_SIZE // 2) * SAMPLE_RATE / FFT_SIZE / 700)
    edges, step = np.linspace(np.log1p(low / 700), np.log1p(high / 700), num_bins + 2, retstep=True)
    return np.maximum(0, 1 - np.abs(mel[:, None] - edges[1:-1]) / step).astype(np.float32)


def compute_log_mel(power: Floats, num_bins: int) -> Floats:
    """[T, 256] -> [T, num_bins]."""
    return np.log(np.maximum(power @ build_mel_filters(num_bins), FLOOR))


@cache
def build_dct_basis(num_bins: int, num_ceps: int) -> Floats:
    """The first columns of the orthonormal DCT-II: [num_bins, num_ceps]."""
    basis = np.cos(np.pi / num_bins * np.outer(np.arange(num_bins) + 0.5, np.arange(num_ceps)))
    return np.asarray(basis / np.linalg.norm(basis, axis=0), np.float32)


def compute_mfcc(power: Floats, energy: Floats, num_bins: int = 23, num_ceps: int = 13) -> Floats:
    """Liftered cepstra with log energy in place of C0: [T, 256], [T] -> [T, num_ceps]."""
    lifter = 1 + LIFTER / 2 * np.sin(np.pi * np.arange(num_ceps, dtype=np.float32) / LIFTER)
    cepstra: Floats = compute_log_mel(power, num_bins) @ (
        build_dct_basis(num_bins, num_ceps) * lifter
    )
    cepstra[:, 0] = np.log(np.maximum(energy, FLOOR))
    return cepstra


def add_deltas(static: Floats) -> Floats:
    """Append first and second differences, as Kaldi's add-deltas does: [T, D] -> [T, 3 D]."""
    num_frames, dim = static.shape
    features = np.zeros((num_frames, 3 * dim), np.float32)
    if num_frames:
        slope = np.arange(-2, 3) / 10
        filters = np.stack([np.eye(9)[4], np.pad(slope, 2), np.convolve(slope, slope)])
        context = sliding_window_view(np.pad(static, ((4, 4), (0, 0)), mode="edge"), 9, axis=0)
        np.matmul(
            filters.astype(np.float32),
            context.transpose(0, 2, 1),
            out=features.reshape(num_frames, 3, dim),
        )
    return features
