import numpy as np
import pytest
import soundfile

from dialogue import ANN, BOB, CY, make_dialogue, read_solo_speech
from floorholder.common.errors import InputError
from floorholder.turns import speakers_of, turns_to_activity
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.simulation.conversations import ConversationSimulator
from libs.simulation.speech_loading import memory_map_speech, read_speech


def test_energy_matches_turns_and_speech_is_not_exhausted():
    voices = [read_solo_speech(voice, "test")[: 12 * 16000] / 0.05 for voice in (ANN, BOB, CY)]
    noise = np.random.default_rng(0).standard_normal(16000, np.float32)
    simulate = ConversationSimulator(
        voices, AcousticEnvironment([np.ones((1, 1), np.float32)], [noise], [])
    )
    contrasts, speaker_counts = [], set()
    for seed in range(12):
        samples, turns = simulate(np.random.default_rng(seed))
        activity = turns_to_activity(turns, speakers_of(turns), len(samples) // 160)
        power = samples.reshape(-1, 160).var(axis=1)
        is_speech = activity.any(axis=1)
        contrasts.append(np.median(power[is_speech]) / np.median(power[~is_speech]))
        speaker_counts.add(activity.shape[1])
        assert activity.sum(axis=0).max() <= 1200 and np.abs(samples).max() < 1
    assert np.median(contrasts) > 10 and len(speaker_counts) > 1


def test_read_speech_groups_utterances_by_speaker(tmp_path):
    soundfile.write(tmp_path / "talk.wav", make_dialogue(ANN, BOB, ANN)[0], 16000)
    (tmp_path / "wav.scp").write_text(f"talk {tmp_path / 'talk.wav'}\n")
    (tmp_path / "segments").write_text("a1 talk 0 3\na2 talk 7 -1\nb1 talk 3.5 6.5\n")
    (tmp_path / "utt2spk").write_text("a1 ann\na2 ann\nb1 bob\n")
    ann, bob = memory_map_speech(read_speech(tmp_path), tmp_path / "kept")
    assert (len(ann) / 16000, len(bob) / 16000) == pytest.approx((5.5, 2.7), rel=0.15)
    np.testing.assert_array_equal(memory_map_speech(iter(()), tmp_path / "kept")[1], bob)
    (tmp_path / "utt2spk").write_text("a1 ann\nc1 cy\n")
    with pytest.raises(InputError, match="utt2spk:2: there is no audio for c1"):
        list(read_speech(tmp_path))


def test_network_and_back_end_partitions_are_disjoint(tmp_path):
    for number in range(12):
        speech = np.tile(read_solo_speech(ANN, "test"), 2)[: (12 + number) * 16000]
        soundfile.write(tmp_path / f"person{number}.wav", speech, 16000)
    training, validation = (
        {*map(len, read_speech(tmp_path, partition=s))} for s in ("network", "back end")
    )
    assert (
        training and validation and not training & validation and len(training | validation) == 12
    )
