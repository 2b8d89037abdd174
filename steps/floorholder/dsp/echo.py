"""Echo detection: a delayed copy of the signal, as when a call is played on loudspeakers."""

import numpy as np

from floorholder.common.arrays import FRAME_SHIFT, SAMPLE_RATE, STRIDE, Bools, Floats

WINDOW_SAMPLES = 1 << 15
BLOCK_STEPS = 12
"""Steps that share one measurement, about a second."""
_STEP_SAMPLES = STRIDE * FRAME_SHIFT
# Quefrencies at 8 kHz. Reverberation and pitch have peaks at shorter delays.
_DELAYS = slice(SAMPLE_RATE // 40, SAMPLE_RATE * 3 // 10)
_TAPER = np.hanning(WINDOW_SAMPLES).astype(np.float32) ** 0.5


def compute_echo_strength(samples: Floats, selected_steps: Bools) -> Floats:
    """The echo score of each step: [N] -> [N / 1280]. 0 outside `selected_steps`' blocks.

    It is max |c| / std(c), for the cepstrum c of the surrounding 2 s at delays of 50 to 600 ms.
    Without an echo it is about 4.
    """
    blocks = np.logical_or.reduceat(selected_steps, np.arange(0, len(selected_steps), BLOCK_STEPS))
    strengths = np.zeros(len(blocks), np.float32)
    padded = np.pad(samples, (0, max(WINDOW_SAMPLES - len(samples), 0)))
    for block in np.flatnonzero(blocks):
        offset = ((2 * block + 1) * BLOCK_STEPS * _STEP_SAMPLES - WINDOW_SAMPLES) // 2
        start = np.clip(offset, 0, len(padded) - WINDOW_SAMPLES)
        spectrum = np.abs(
            np.fft.rfft(padded[start : start + WINDOW_SAMPLES] * _TAPER, norm="ortho")
        )
        cepstrum = np.fft.irfft(np.log(spectrum[: WINDOW_SAMPLES // 4 + 1] + 1e-9))[_DELAYS]
        strengths[block] = np.abs(cepstrum).max() / (cepstrum.std() + 1e-9)
    return strengths.repeat(BLOCK_STEPS)[: len(selected_steps)]
