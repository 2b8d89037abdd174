"""Short conversations with known turns, cut from the demo corpus's synthetic voices."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from floorholder.audio.reading import read_mono
from floorholder.common.arrays import FRAME_SHIFT, SAMPLE_RATE
from floorholder.formats.rttm import format_rttm
from floorholder.hmm.min_speakers import compute_single_speaker_mask
from floorholder.turns import Turn, speakers_of, turns_to_activity
from libs.corpora.corpus import read_corpus

DEMO = Path(__file__).resolve().parents[1] / "data" / "demo"
ANN, BOB, CY = "ljspeech", "john", "kal16"
PAUSE = 0.5


@cache
def read_solo_speech(speaker, part):
    """At least 12 s of one speaker's speech. The demo's parts share no audio and no room."""
    corpus, speech = read_corpus(DEMO / part), np.zeros(0, np.float32)
    for name, turns in corpus.reference.items():
        labels = speakers_of(turns)
        if speaker in labels and name.endswith("near") and len(speech) < 12 * SAMPLE_RATE:
            samples = read_mono(corpus.audio[name])
            single_speaker_mask = compute_single_speaker_mask(
                turns_to_activity(turns, labels, len(samples) // FRAME_SHIFT)
            )
            selected = samples[
                np.flatnonzero(single_speaker_mask[:, labels.index(speaker)].repeat(FRAME_SHIFT))
            ]
            speech = np.append(speech, selected * np.float32(0.05 / selected.std()))
    assert len(speech) >= 12 * SAMPLE_RATE
    return speech


def make_dialogue(*speakers, seconds=3, part="test"):
    """Samples and turns: each of `speakers` has one turn, the last up to the last sample."""
    parts, turns = [], []
    for index, speaker in enumerate(speakers):
        start, used_seconds = index * (seconds + PAUSE), speakers[:index].count(speaker) * seconds
        parts.append(np.zeros(round(PAUSE * SAMPLE_RATE) * bool(index), np.float32))
        parts.append(
            read_solo_speech(speaker, part)[used_seconds * SAMPLE_RATE :][: seconds * SAMPLE_RATE]
        )
        turns.append(Turn(start, start + seconds, speaker))
    samples = np.concatenate(parts)
    return samples + np.random.default_rng(0).normal(0, 3e-4, len(samples)).astype("f"), turns


def save_audio(path, *speakers, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, make_dialogue(*speakers, **options)[0], SAMPLE_RATE, "FLOAT")
    return path


def save_rttm(path, recording, *turns):
    path.write_text(format_rttm(recording, [Turn(*turn) for turn in turns]), encoding="utf-8")
    return path


def find_dominant_speakers(turns, count, seconds=3):
    """The majority speaker in each of the first `count` turns of a `make_dialogue`."""

    def compute_overlap(name, start):
        speaker_turns = (turn for turn in turns if turn.speaker == name)
        return sum(max(0, min(t.end, start + seconds) - max(t.start, start)) for t in speaker_turns)

    starts = np.arange(count) * (seconds + PAUSE)
    return [
        max(speakers_of(turns), key=lambda name: compute_overlap(name, start)) for start in starts
    ]
