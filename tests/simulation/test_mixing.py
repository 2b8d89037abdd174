import numpy as np
import pytest

from libs.simulation import mixing


@pytest.mark.parametrize("background", [0, 1e-3])
def test_trim_pauses_drops_pauses_and_clicks_but_keeps_short_gaps(background):
    rng = np.random.default_rng(0)
    levels = np.repeat([0, 1, 0, 1, 0, 1, 0, 0.3, 0], [50, 40, 10, 40, 60, 2, 60, 30, 50])
    loudness = np.repeat(0.1 * levels + background, 160)
    speech = mixing.trim_pauses(loudness * rng.standard_normal(len(loudness)))
    assert len(speech) == (40 + 10 + 40 + 30) * 160
    assert speech.std() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(16000), np.ones(16000), np.ones(50)])
def test_silence_has_no_speech(samples):
    assert len(mixing.trim_pauses(samples)) == 0


def test_mix_speakers_consumes_speech_in_order_per_channel():
    activity = np.repeat([[1, 0], [0, 1], [1, 1]], 10, axis=0).astype(bool)
    speech = [np.repeat([1.0, -1.0], 1600), np.ones(3200)]
    sound = mixing.mix_speakers(np.random.default_rng(0), activity, speech, np.eye(2)[:, :, None])
    assert sound.shape == (2, 4800)
    assert np.sign(sound[:, 800::1600]).tolist() == [[1, 0, -1], [0, 1, 1]]


def test_add_noise_has_requested_snr():
    rng = np.random.default_rng(0)
    noisy = mixing.add_noise(rng, np.zeros((2, 9000)), 7 * rng.standard_normal(1000), 20)
    np.testing.assert_allclose(noisy.std(axis=1), 0.1, rtol=1e-3)
