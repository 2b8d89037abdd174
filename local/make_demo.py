#!/usr/bin/env python3
"""Make the demo corpus: four-person meetings in synthetic voices.

Reads data/demo/lines.tsv. Writes the corpus directories train, dev and test in `directory`.
Needs the `demo` extra, the program flite, and the hub for Piper's voices.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from floorholder.common.arrays import FRAME_RATE
from floorholder.common.console import Parser, run_program
from floorholder.formats.text import read_lines
from libs.corpora.corpus import Corpus, write_audio, write_labels
from libs.simulation.meetings import add_labels, record_meeting
from libs.simulation.rooms import Microphone
from libs.simulation.tts_voices import (
    TtsVoice,
    load_flite_voice,
    load_piper_voice,
    synthesize_conversation,
)

LINES = Path(__file__).resolve().parents[1] / "data" / "demo" / "lines.tsv"
PIPER_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
FLITE_VOICES = ("awb", "kal16", "rms", "slt")
ROLE_PROPORTIONS = {"PM": 0.49, "UI": 0.17, "ME": 0.17, "ID": 0.17}
# Meetings, seconds and backchannel scale. Training the counter needs 3 and 4 speakers at once.
SETS = {"test": (3, 80, 1.5), "dev": (3, 60, 1.5), "train": (12, 35, 2.5)}


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("directory", type=Path, help="data/demo, to replace the committed corpus")
    directory = parser.parse_args().directory

    lines = defaultdict(list)
    for _, row in read_lines(LINES):
        role, line = row.split("\t")
        lines[role].append(line)
    voices = [TtsVoice(name.split("-")[1], load_piper_voice(name)) for name in PIPER_VOICES]
    voices += [TtsVoice(name, load_flite_voice(name)) for name in FLITE_VOICES]

    rng = np.random.default_rng(0)
    for name, (num_meetings, seconds, backchannel_scale) in SETS.items():
        corpus = Corpus()
        for index in range(num_meetings):
            # The manager speaks most, so that role rotates among the voices.
            manager = voices.pop(0)
            meeting_voices = [manager, *(voices[i] for i in rng.permutation(len(voices))[:3])]
            voices.append(manager)
            timeline, speech = synthesize_conversation(
                rng,
                meeting_voices,
                ROLE_PROPORTIONS,
                lines,
                seconds * FRAME_RATE,
                backchannel_scale,
            )
            microphone: Microphone = "far" if index % 3 == 2 else "near"
            recording = f"{name}{index + 1:02d}_{microphone}"
            samples = record_meeting(rng, timeline, speech, microphone)
            write_audio(directory / name, recording, samples, "opus")
            add_labels(corpus, recording, timeline, [voice.name for voice in meeting_voices])
        write_labels(directory / name, corpus)
        print(f"{directory / name}: {num_meetings} meetings of {seconds} s")


if __name__ == "__main__":
    sys.exit(run_program(main))
