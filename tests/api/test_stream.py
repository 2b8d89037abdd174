from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import resample_poly

import floorholder
from dialogue import ANN, BOB, CY, find_dominant_speakers, make_dialogue, read_solo_speech
from floorholder import InputError, Stream
from floorholder.scoring.der import score_recording
from floorholder.turns import speakers_of, turns_to_activity
from stand_in_model import build_stand_in_model

pytestmark = pytest.mark.usefixtures("segmenter_file")


def run_stream(samples, sample_rate=16000, **options):
    stream = Stream(sample_rate, **options)
    return stream, stream.push(samples) + stream.flush()


def test_live_labels_follow_the_speakers_and_carry_over_to_the_offline_result():
    samples, reference = make_dialogue(ANN, BOB, ANN, BOB)
    stream, pieces = run_stream(samples, recording="talk")
    assert find_dominant_speakers(pieces, 4) == ["speaker1", "speaker2"] * 2
    assert score_recording(reference, pieces, collar=0.25).der < 15
    assert all(0 < piece.confidence < 1 for piece in pieces)
    assert stream.get_result() == floorholder.diarize(samples, 16000, recording="talk")
    assert stream.flush() == []
    with pytest.raises(InputError, match="after flush"):
        stream.push(samples)
    stream.close()
    with pytest.raises(InputError, match="not closed"):
        stream.get_result()


def test_the_output_does_not_depend_on_block_sizes_layout_or_dtype():
    mono = resample_poly(make_dialogue(ANN, BOB, seconds=2)[0], 441, 160)
    samples = (np.column_stack([mono, mono / 2]) * 32767).astype(np.int16)
    _, expected = run_stream(samples, 44100)
    assert expected[-1].end == pytest.approx(4.5, abs=0.15)
    stream, actual, buffer = Stream(44100.0, channel_count=2), [], np.empty((2, 50_000))
    random_cuts = np.random.default_rng(0).integers(0, len(samples), 40)
    for start, end in pairwise(sorted([0, 0, 1, 3, 6, *random_cuts, len(samples)])):
        block = buffer[:, : end - start]  # reused, as in an audio callback
        block[:] = samples[start:end].T / 32768
        actual += stream.push(block)
    assert actual + stream.flush() == expected


@pytest.mark.parametrize(("latency", "sample_rate"), [(0.5, 8000), (1, 16000), (2.5, 48000)])
def test_each_moment_is_decided_once_and_within_the_latency(latency, sample_rate):
    samples = resample_poly(read_solo_speech(ANN, "test")[: 4 * 16000], sample_rate, 16000)
    stream, pieces, block_size = Stream(sample_rate, latency), [], sample_rate // 100
    for index, block in enumerate(samples.reshape(-1, block_size), 1):
        pieces += (decided := stream.push(block))
        assert all(index / 100 - latency <= p.start < p.end <= index / 100 for p in decided)
    pieces += (decided := stream.flush())
    assert all(4 - latency <= piece.start < piece.end <= 4 for piece in decided)
    activity = turns_to_activity(pieces, speakers_of(pieces), 400)
    assert activity.sum() == round(100 * sum(piece.end - piece.start for piece in pieces)) > 350


def test_overlap_is_output():
    samples = make_dialogue(ANN, BOB, ANN)[0]
    samples[-32000:] += read_solo_speech(BOB, "test")[48000:80000]
    _, pieces = run_stream(samples)
    assert turns_to_activity(pieces, speakers_of(pieces), 1000)[800:].sum(axis=1).mean() > 1.5


def test_max_speakers_bounds_the_labels():
    _, pieces = run_stream(make_dialogue(ANN, BOB, CY)[0], max_speakers=2)
    assert speakers_of(pieces) == ["speaker1", "speaker2"]


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_enrolled_voices_get_their_names(tmp_path, is_pretrained):
    options = {}
    if is_pretrained:
        options["voice_model"] = tmp_path / "model.onnx"
        options["voice_model"].write_bytes(build_stand_in_model())
    clip = read_solo_speech(BOB, "test")[-96000:]
    floorholder.enroll("Bob", clip, tmp_path / "voices", sample_rate=16000, **options)
    stream, pieces = run_stream(make_dialogue(ANN, BOB)[0], voices=tmp_path / "voices", **options)
    assert [pieces[0].speaker, pieces[-1].speaker] == ["speaker1", "Bob"]
    assert speakers_of(stream.get_result().turns) == ["speaker1", "Bob"]


@pytest.mark.parametrize(("mode", "speaker_count"), [("auto", 2), ("speakers", 2), ("mix", 1)])
def test_personal_microphones_separate_equal_voices(mode, speaker_count):
    mono = read_solo_speech(ANN, "test")[: 7 * 16000]
    is_left = np.arange(len(mono)) < 3 * 16000
    stereo = mono * np.where([is_left, ~is_left], 1, 0.01)
    _, pieces = run_stream(stereo, channels=mode)
    assert len({pieces[0].speaker, pieces[-1].speaker}) == speaker_count


@pytest.mark.parametrize("sample_count", [0, 1, 79, 80, 300, 12800, 12801, 12960, 25600])
def test_silence_of_any_length_has_no_turns(sample_count):
    stream, pieces = run_stream(np.zeros(sample_count, np.int16))
    result = stream.get_result()
    assert (pieces, result.turns, result.duration) == ([], [], sample_count / 16000)


def test_nan_samples_are_zeroed_without_changing_the_input(caplog):
    samples = read_solo_speech(ANN, "test")[:32000].copy()
    samples[::1000] = np.nan
    _, pieces = run_stream(samples)
    assert speakers_of(pieces) == ["speaker1"]
    assert np.isnan(samples[0]) and len(caplog.messages) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"latency": 0.49}, "must be 0.5 seconds or more"),
        ({"latency": float("nan")}, "must be 0.5 seconds or more"),
        ({"latency": "1"}, "must be 0.5 seconds or more"),
        ({"sample_rate": 16}, "sample rate 16 Hz"),
        ({"sample_rate": None}, "sample_rate must be an integer"),
        ({"channel_count": 0}, "has 0 channels"),
        ({"config": "paper"}, "needs the networks"),
        ({"speech": "ref.rttm"}, "speech is not supported"),
        ({"transcript": "missing.json"}, "No such file"),
    ],
)
def test_invalid_options_raise_at_once(options, cause):
    with pytest.raises(InputError, match=cause):
        Stream(**{"sample_rate": 16000} | options)


@pytest.mark.parametrize(
    ("block", "cause"),
    [(b"\0\0", "frombuffer"), (np.zeros(9, np.int64), "int64"), (np.zeros((9, 3)), "count is 2")],
)
def test_an_invalid_block_leaves_the_stream_usable(block, cause):
    stream = Stream(16000)
    stream.push(np.zeros((160, 2)))
    with pytest.raises(InputError, match=cause):
        stream.push(block)
    stream.flush()
    assert stream.get_result().duration == 0.01
