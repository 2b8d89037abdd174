import numpy as np
import pytest

from libs.simulation.rooms import TAPS, simulate_room_responses


@pytest.mark.parametrize(("microphone", "channels"), [("near", 1), ("far", 1), ("personal", 5)])
def test_responses_have_unit_energy_and_no_delay(microphone, channels):
    responses = simulate_room_responses(np.random.default_rng(0), 5, microphone)
    assert responses.shape == (channels, 5, TAPS)
    assert responses.dtype == np.float32
    direct_responses = responses[np.arange(5) % channels, np.arange(5)]
    np.testing.assert_allclose((direct_responses**2).sum(axis=1), 1, rtol=1e-4)
    assert (np.abs(direct_responses[:, :40]).argmax(axis=1) < 16).all()


def test_far_microphone_has_more_reverberant_energy():
    rng = np.random.default_rng(1)
    near, far = (simulate_room_responses(rng, 8, microphone)[0] for microphone in ("near", "far"))
    assert (near[:, 48:] ** 2).sum(axis=1).max() < 0.25 < (far[:, 48:] ** 2).sum(axis=1).min()


def test_personal_channels_have_crosstalk():
    energy = (simulate_room_responses(np.random.default_rng(2), 4, "personal") ** 2).sum(axis=2)
    crosstalk = energy[~np.eye(4, dtype=bool)]
    assert 1e-4 < crosstalk.min() < crosstalk.max() < 0.25
