import numpy as np
import pytest
from scipy.signal import lfilter

from floorholder.audio.channels import ChannelMixer
from floorholder.common.arrays import count_frames

RATE = 16000


def make_voices(count, seconds=24):
    """[count, N] bursts of noise that take turns of 2 s, with pauses and some overlap."""
    rng = np.random.default_rng(0)
    time = np.arange(seconds * RATE) / RATE
    is_active = np.stack([(time - 2 * speaker) % (2 * count) < 2.2 for speaker in range(count)])
    is_active &= time % 7 < 6
    return (0.1 * rng.standard_normal(is_active.shape) * is_active).astype(np.float32)


def simulate_microphones(gains, sources):
    """What microphones hear that have these gains [C, P] for the sources, and some hiss."""
    signals = np.array(gains) @ sources
    return np.float32(signals + 1e-4 * np.random.default_rng(1).standard_normal(signals.shape))


def mix_channels(channels, mode="auto", block=10 * RATE):
    mixer = ChannelMixer(mode)
    starts = range(0, channels.shape[1], block)
    return np.concatenate(
        [mixer.mix_block(channels[:, s : s + block]) for s in starts]
    ), mixer.get_levels()


@pytest.mark.parametrize(
    "gains", [[1], [1, 0], [0, 1], [1, 1], [1, -1], [1, 1, 1], [0, 1, 0, -1, 1, 0]], ids=str
)
def test_silent_identical_and_inverted_channels_give_the_mono_samples(gains):
    mono = make_voices(2).sum(axis=0)
    mono[: 11 * RATE] = 0
    mixed, levels = mix_channels(np.float32(gains)[:, None] * mono)
    np.testing.assert_array_equal(mixed, mono)
    assert mixed.dtype == np.float32
    assert len(levels) == 0


def test_a_channel_that_inverts_midway_is_tracked():
    mono = make_voices(2).sum(axis=0)
    turned = np.where(np.arange(len(mono)) < 10 * RATE, mono, -mono)
    np.testing.assert_array_equal(mix_channels(np.stack([mono, turned]))[0], mono)


def test_an_inverted_channel_with_noise_and_an_offset_does_not_cancel():
    mono = make_voices(2).sum(axis=0, keepdims=True)
    mixed, _ = mix_channels(simulate_microphones([[1], [-0.9]], mono) + np.float32(0.3))
    assert mixed.std() == pytest.approx(mono.std(), rel=0.1)


def test_both_sides_of_a_call_are_kept():
    sides = make_voices(2)
    mixed, levels = mix_channels(sides)
    np.testing.assert_allclose(mixed, sides.sum(axis=0), atol=1e-3)
    assert levels[100].tolist() == pytest.approx([-20, -100], abs=2)


@pytest.mark.parametrize(
    "gains",
    [
        [[1, 0.25], [0.25, 1]],
        [[1, 0.2], [0.02, 0.1]],
        [[1, 0.1], [0, 0], [0.1, 1]],
        0.2 + 0.8 * np.eye(4),
    ],
    ids=["bleed", "unequal gains", "unused input", "four people"],
)
def test_personal_microphones_give_levels(gains):
    channels = simulate_microphones(gains, make_voices(len(gains[0])))
    assert mix_channels(channels)[1].shape == (2400, len(gains))
    assert len(mix_channels(channels, "mix")[1]) == 0


@pytest.mark.parametrize(
    "gains",
    [[[1, 0.6], [0.6, 1]], [[1, 1], [0.1, 0.1]], [[1, 0.9, 0.7, 0.45], [0.45, 0.7, 0.9, 1]]],
    ids=["panned", "one side quiet", "four people on a stereo pair"],
)
def test_ordinary_stereo_gives_levels_only_on_request(gains):
    channels = simulate_microphones(gains, make_voices(len(gains[0])))
    assert len(mix_channels(channels)[1]) == 0
    assert mix_channels(channels, "speakers")[1].shape == (2400, 2)


@pytest.mark.parametrize("length", [1, 79, 80, 160, 1679, 1680])
def test_levels_lie_on_the_frame_grid_whatever_the_blocks(length):
    channels = simulate_microphones(np.eye(2), make_voices(2, 1))[:, :length]
    levels = mix_channels(channels, "speakers")[1]
    assert (levels.shape, levels.dtype) == ((count_frames(length), 2), np.float32)
    np.testing.assert_allclose(mix_channels(channels, "speakers", block=77)[1], levels, atol=1e-3)


def test_asking_for_speakers_of_one_channel_warns(caplog):
    assert len(mix_channels(make_voices(1, 1), "speakers")[1]) == 0
    assert "one channel" in caplog.text


def test_hum_that_both_channels_share_does_not_hide_an_inverted_one():
    mono = make_voices(2).sum(axis=0)
    hum = 0.2 * np.sin(2 * np.pi * 50 * np.arange(len(mono)) / RATE, dtype=np.float32)
    mixed, _ = mix_channels(np.stack([hum + mono, hum - mono]))
    assert np.corrcoef(mixed, mono)[0, 1] > 0.99


def test_timecode_is_left_out_even_while_nobody_speaks():
    mono = make_voices(2, 40).sum(axis=0)
    mono[10 * RATE : 21 * RATE] = 0
    timecode = 0.3 * np.sign(np.sin(np.arange(len(mono)) * 0.5, dtype=np.float32))
    np.testing.assert_array_equal(mix_channels(np.stack([timecode, mono]))[0], mono)


@pytest.mark.parametrize(("bleed", "attenuation"), [(0, 0.01), (0.05, 0.1)])
def test_a_faint_side_of_a_call_is_raised_but_mere_bleed_is_not(bleed, attenuation):
    def measure_gain(mixed, source):
        return mixed @ source / (source @ source)

    loud, faint = sides = np.float32(lfilter([0.4], [1, -0.9], make_voices(2)))  # as dull as speech
    mixed, _ = mix_channels(
        simulate_microphones([[1, bleed], [bleed, 1]], sides) * np.float32([[1], [attenuation]])
    )
    assert 0.2 < measure_gain(mixed, faint) / measure_gain(mixed, loud) < 0.5
    assert measure_gain(mix_channels(np.stack([loud, 0.01 * faint]), "mix")[0], faint) < 0.02
    assert measure_gain(mix_channels(np.stack([loud, 0.002 * faint]))[0], faint) < 0.01
    late = np.roll(loud, 50) * 0.01
    assert measure_gain(mix_channels(np.stack([loud, late]))[0], late) < 1.5


def test_faint_ambience_in_another_channel_is_neither_raised_nor_a_microphone():
    speech, birds = make_voices(2)
    mixed, levels = mix_channels(np.stack([speech, 0.03 * birds]))
    assert mixed @ birds / (birds @ birds) < 0.05
    assert len(levels) == 0
