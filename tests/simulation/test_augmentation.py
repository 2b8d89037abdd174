import numpy as np
import pytest
from scipy import signal

from libs.simulation import augmentation

PITCH, FORMANT = 125, 1500


@pytest.fixture(scope="module")
def vowel():
    pulses = (np.arange(64000) % (16000 // PITCH) == 0).astype(float)
    samples = signal.lfilter(*signal.iirpeak(FORMANT, 4, fs=16000), pulses)
    return (samples / samples.std()).astype(np.float32)


def find_peak_hertz(samples):
    return np.abs(np.fft.rfft(samples[:16000])).argmax()


def test_shift_formants_keeps_harmonics(vowel):
    np.testing.assert_allclose(augmentation.shift_formants(vowel, 1), vowel, atol=1e-3)
    assert find_peak_hertz(augmentation.shift_formants(vowel, 1.25)) == 1875 == 15 * PITCH


def test_speed_scales_formants_and_pitch_does_not(vowel):
    assert find_peak_hertz(augmentation.change_voice(vowel, 1.25, 1)) == FORMANT * 1.25
    raised = augmentation.change_voice(vowel, 1, 1.25)
    assert abs(find_peak_hertz(raised) - FORMANT) < PITCH
    assert find_peak_hertz(raised) in (1406, 1562, 1563)  # harmonics of 156.25 Hz
    assert raised.std() == pytest.approx(1, abs=0.01)


def test_bandpass_keeps_passband_and_adds_no_delay(vowel):
    rng = np.random.default_rng(0)
    response = augmentation.draw_bandpass(rng)
    gains = np.abs(np.fft.rfft(response, 16000))
    assert gains[2000] == pytest.approx(1, abs=0.02) and gains[7990] < 0.2
    assert np.corrcoef(augmentation.apply_filter(vowel, response), vowel)[0, 1] > 0.9
