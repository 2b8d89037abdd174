import kaldi_native_fbank as knf
import numpy as np
import pytest

from floorholder.dsp import mfcc


def compute_kaldi_mfcc(samples):
    options = knf.MfccOptions()
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    computer = knf.OnlineMfcc(options)
    computer.accept_waveform(16000, samples.tolist())
    computer.input_finished()
    return np.array([computer.get_frame(t) for t in range(computer.num_frames_ready)])


@pytest.mark.parametrize("length", [100, 239, 240, 400, 16079, 16080])
def test_mfcc_matches_kaldi(length):
    rng = np.random.default_rng(length)
    tone = 3000 * np.sin(0.2 * np.arange(length)) + 500
    samples = (tone + rng.normal(0, 300, length)).astype(np.float32)
    actual = mfcc.compute_mfcc(*mfcc.compute_power_spectrum(mfcc.cut_centered_frames(samples)))
    np.testing.assert_allclose(actual, compute_kaldi_mfcc(samples), atol=2e-3)


def test_digital_silence_matches_kaldi_floor():
    samples = np.zeros(800, np.float32)
    actual = mfcc.compute_mfcc(*mfcc.compute_power_spectrum(mfcc.cut_centered_frames(samples)))
    np.testing.assert_allclose(actual, compute_kaldi_mfcc(samples), atol=1e-3)


def test_deltas_are_the_derivatives_of_a_parabola():
    t = np.arange(20, dtype=np.float32)
    actual = mfcc.add_deltas(np.column_stack([t**2, -t]))
    expected = np.column_stack([t**2, -t, 2 * t, 0 * t - 1, 0 * t + 2, 0 * t])
    np.testing.assert_allclose(actual[4:-4], expected[4:-4], atol=1e-4)


def test_deltas_repeat_the_first_frame_as_kaldi_does():
    static = np.array([[0.0], [10], [20]], np.float32)
    # Kaldi filters the static frames once, with (4 4 1 -4 -10 -4 1 4 4) / 100 for second order.
    np.testing.assert_allclose(mfcc.add_deltas(static)[0], [0, 5, 1.4], atol=1e-6)
