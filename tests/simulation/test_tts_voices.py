"""Scripted meetings, and the committed demo corpus that is made of them."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from floorholder.audio.reading import read_mono
from floorholder.common.errors import InputError
from floorholder.turns import speakers_of, turns_to_activity
from libs.corpora.corpus import read_corpus
from libs.simulation.tts_voices import ANY_ROLE, TtsVoice, load_flite_voice, synthesize_conversation

DEMO = Path(__file__).resolve().parents[2] / "data" / "demo"


def synthesize_tone(text):
    return np.sin(np.arange(len(text) * 900))


def test_turns_are_whole_lines_of_the_speakers_role():
    lines = {role: [role * length for length in range(4, 80)] for role in "AB"} | {ANY_ROLE: []}
    voices = [TtsVoice("a", synthesize_tone), TtsVoice("b", synthesize_tone)]
    rng = np.random.default_rng(0)
    timeline, speech = synthesize_conversation(
        rng, voices, {"A": 0.7, "B": 0.3}, lines, 3000, backchannel_scale=1
    )
    assert timeline.roles == ["A", "B"]
    for voice, role, is_active, samples in zip(
        voices, "AB", timeline.activity.T, speech, strict=True
    ):
        assert voice.used_lines <= set(lines[role])
        assert len(samples) // 160 == sum(
            len(synthesize_tone(line)) // 160 for line in voice.used_lines
        )
        # Only a turn that the end of the meeting cuts off is not played whole.
        assert is_active.sum() == len(samples) // 160 or is_active[-1]


def test_voice_never_repeats_a_line():
    voice, rng = TtsVoice("a", synthesize_tone), np.random.default_rng(0)
    voice.synthesize_line(rng, ["Yes."], 30)
    with pytest.raises(InputError, match="a has said every line"):
        voice.synthesize_line(rng, ["Yes."], 30)


def test_flite_voice_synthesizes_speech(program):
    program("flite")
    samples = load_flite_voice("slt")("Let us get started.")
    assert 1 < len(samples) / 16000 < 3
    assert samples.std() > 0.01


def test_demo_is_under_3_mb():
    assert sum(path.stat().st_size for path in DEMO.rglob("*.*")) <= 3_000_000


@pytest.mark.parametrize(("name", "min_recordings"), [("train", 10), ("dev", 2), ("test", 2)])
def test_demo_has_all_roles_and_speaker_counts(name, min_recordings):
    corpus = read_corpus(DEMO / name)
    assert len(corpus.audio) >= min_recordings
    frames_by_count, frames_by_role = np.zeros(5), Counter()
    for recording, path in corpus.audio.items():
        turns, roles = corpus.reference[recording], corpus.roles[recording]
        assert sorted(roles[speaker] for speaker in speakers_of(turns)) == ["ID", "ME", "PM", "UI"]
        seconds = len(read_mono(path)) / 16000
        assert corpus.uem[recording] == [(0, pytest.approx(seconds, abs=0.01))]
        activity = turns_to_activity(turns, list(roles), round(seconds * 100))
        frames_by_count += np.bincount(activity.sum(axis=1), minlength=5)
        frames_by_role.update(dict(zip(roles.values(), activity.sum(axis=0), strict=True)))
    assert frames_by_role.most_common(1)[0][0] == "PM"
    assert frames_by_count[: 5 if name == "train" else 3].min() >= 100
