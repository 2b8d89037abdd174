#!/usr/bin/env python3
"""Simulate a speaker identification test: an enrolment clip of each speaker, and their meetings.

Reads a directory of single voices with its speakers.tsv, and a directory of noises.
Writes a corpus directory of meetings, with clips/audio/<person>.flac in it. They share no audio.
"""

import sys
from pathlib import Path

import numpy as np

from floorholder.common.arrays import FRAME_RATE
from floorholder.common.console import Parser, run_program
from libs.corpora.corpus import write_audio
from libs.simulation.meetings import SimulationConfig, read_noises, record_meeting, simulate_corpus
from libs.simulation.timeline_sources import Timeline, TimelineSampler
from libs.simulation.voices import find_voices

CONFIG = SimulationConfig(name="names", seconds=(30, 60), speakers=(2, 4))


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("voices", type=Path, help="directory of single voices")
    add("noises", type=Path, help="directory of background noises")
    add("corpus", type=Path, help="corpus directory to write")
    add("--use", default="tune", help="the voices with this 'use' in speakers.tsv (%(default)s)")
    add("--clip-seconds", type=float, default=10, help="at most half a voice (%(default)s)")
    add("--meetings", type=int, default=80, help="how many (%(default)s)")
    args = parser.parse_args()

    voices, noises = find_voices(args.voices, args.use), read_noises(args.noises)
    rng = np.random.default_rng(0)
    for index, voice in enumerate(voices):
        frames = min(round(args.clip_seconds * FRAME_RATE), len(voice.speech) // 2)
        clip, voice.speech = voice.speech[:frames].ravel(), voice.speech[frames:]
        timeline = Timeline(np.ones((frames, 1), bool), [None])
        samples = record_meeting(rng, timeline, [clip], CONFIG.microphones[index % 2], noises)
        write_audio(args.corpus / "clips", voice.name, samples, CONFIG.audio_format)
    simulate_corpus(
        args.corpus, voices, [TimelineSampler() for _ in range(args.meetings)], noises, CONFIG
    )


if __name__ == "__main__":
    sys.exit(run_program(main))
