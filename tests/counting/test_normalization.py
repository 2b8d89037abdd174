import numpy as np

from floorholder.counting.normalization import normalize_mfcc


def make_mfcc(energy_deviation):
    frames = np.random.default_rng(0).normal(0, 1, (500, 39)).astype(np.float32)
    frames[:, 0] = 15 + energy_deviation * frames[:, 0]
    return frames


def test_output_is_invariant_to_gain_channel_and_digital_silence():
    original = make_mfcc(3)
    filtered = original.copy()
    filtered[:, :13] -= np.linspace(6, -4, 13)
    padded = np.vstack([filtered, np.tile(np.eye(1, 39) * -15.9, (900, 1))], dtype=np.float32)
    inputs = normalize_mfcc(padded)
    np.testing.assert_allclose(inputs[:500], normalize_mfcc(original), atol=1e-5)
    assert not inputs[500:].any()


def test_stationary_noise_energy_stays_near_zero():
    assert normalize_mfcc(make_mfcc(0.1))[:, 0].max() < 0.15
    assert normalize_mfcc(make_mfcc(3))[:, 0].max() > 1


def test_empty_input_gives_empty_output():
    assert normalize_mfcc(np.zeros((0, 39), np.float32)).shape == (0, 39)
