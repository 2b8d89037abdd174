#!/usr/bin/env python3
"""Write a corpus directory of short conversations to fit a back end on, with fit_back_end.py.

The voices are those of VOICES that train_voice_network.py leaves out.
"""

import sys
from pathlib import Path

import numpy as np
from tqdm import trange

from floorholder.common.arrays import FRAME_RATE
from floorholder.common.console import Parser, run_program
from floorholder.common.errors import InputError
from floorholder.formats.rttm import read_rttm
from floorholder.turns import speakers_of, turns_to_activity
from libs.corpora.corpus import Corpus, write_audio, write_labels
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.simulation.conversations import ConversationSimulator
from libs.simulation.speech_loading import read_speech


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("voices", metavar="VOICES", type=Path)
    add("noises", metavar="NOISES", type=Path, help="background noises")
    add("out", metavar="OUT", type=Path, help="a new directory")
    add("--sounds", metavar="DIR", type=Path, nargs="+", default=[], help="music and the like")
    add("--rooms", metavar="DIR", type=Path, nargs="+", default=[], help="impulse responses")
    add("--timelines", metavar="RTTM", type=Path, help="real meetings, whose turns some follow")
    add("--exclude", metavar="PREFIX", nargs="+", default=[], help="meetings to leave out")
    add("--conversations", type=int, default=1200)
    add("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.out.exists() and any(arguments.out.iterdir()):
        raise InputError(f"{arguments.out}: is not empty; give a new directory")

    voices = list(read_speech(arguments.voices, partition="back end"))
    if len(voices) < 2:
        raise InputError(f"{arguments.voices}: fewer than 2 held-out speakers have 8 s of speech")
    meetings = [
        turns_to_activity(turns, speakers_of(turns), int(max(t.end for t in turns) * FRAME_RATE))
        for name, turns in (read_rttm(arguments.timelines) if arguments.timelines else {}).items()
        if not name.startswith(tuple(arguments.exclude))
    ]
    rng = np.random.default_rng([arguments.seed, 1])  # other rooms than the network's
    environment = AcousticEnvironment.read(
        rng, [arguments.noises], arguments.sounds, arguments.rooms
    )
    simulate, corpus = ConversationSimulator(voices, environment, meetings), Corpus()
    for index in trange(arguments.conversations, disable=None):
        name = f"conversation{index:04d}"
        samples, corpus.reference[name] = simulate(
            np.random.default_rng([arguments.seed, 2, index])
        )
        write_audio(arguments.out, name, samples[None], "wav")
    write_labels(arguments.out, corpus)


if __name__ == "__main__":
    sys.exit(run_program(main))
