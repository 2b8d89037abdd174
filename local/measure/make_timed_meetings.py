#!/usr/bin/env python3
"""Make four-person meetings in which the time and the speaker of every word are known.

Reads data/demo/lines.tsv. Writes a corpus directory with words.ctm, whose channel field is the
speaker. Needs the program flite, which says the lines and gives the time of each phone.
"""

import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from floorholder.audio.reading import read_mono
from floorholder.common.arrays import FRAME_RATE, FRAME_SHIFT, Floats, find_runs
from floorholder.common.console import Parser, run_program
from floorholder.datatypes.words import Word
from floorholder.formats.text import read_lines, write_text
from libs.corpora.corpus import Corpus, write_audio, write_labels
from libs.simulation.meetings import add_labels, record_meeting
from libs.simulation.timeline_sources import Timeline
from libs.simulation.timelines import sample_conversation, sample_talk_proportions

LINES = Path(__file__).resolve().parents[2] / "data" / "demo" / "lines.tsv"
VOICES = ("awb", "kal16", "rms", "slt")
MEETINGS, SECONDS = 6, 120


@cache
def synthesize_phones(
    text: str, voice: str = "kal16", audio: str = "none"
) -> list[tuple[float, float]]:
    command = ["flite", "-voice", voice, "-psdur", "-t", text, "-o", audio]
    ends = re.findall(r"(\w+):([\d.]+)", subprocess.check_output(command, text=True))
    spans = zip([("", "0"), *ends], ends, strict=False)
    return [(float(start), float(end)) for (_, start), (name, end) in spans if name != "pau"]


def synthesize_line(line: str, voice: str) -> tuple[Floats, list[Word]]:
    """The line from its first phone to its last, at unit power, and its words."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        times, samples = np.array(synthesize_phones(line, voice, file.name)), read_mono(file.name)
    first, last = (round(time * FRAME_RATE) * FRAME_SHIFT for time in (times[0, 0], times[-1, 1]))
    times -= times[0, 0]
    words = []
    for word in line.split():
        word_times, times = np.split(times, [len(synthesize_phones(word))])
        words.append(Word(word.lower().strip(".,?!"), word_times[0, 0], word_times[-1, 1]))
    return samples[first:last] / samples[first:last].std(), words


def simulate_dialogue(
    rng: np.random.Generator, lines: list[str]
) -> tuple[Timeline, list[Floats], str]:
    utterances: list[list[tuple[Floats, list[Word]]]] = [[] for _ in VOICES]

    def choose_line(speaker: int, frames: int) -> int:
        mismatch = np.abs(np.log([6 * len(line) / frames for line in lines]))
        line = lines.pop(np.argmin(mismatch + rng.uniform(0, 0.4, len(lines))))
        utterances[speaker].append(synthesize_line(line, VOICES[speaker]))
        return len(utterances[speaker][-1][0]) // FRAME_SHIFT

    proportions = rng.permutation(sample_talk_proportions(rng, len(VOICES)))
    activity = sample_conversation(rng, proportions, SECONDS * FRAME_RATE, fit=choose_line)
    ctm = "".join(
        f"{{id}} {voice} {onset + word.start:.3f} {word.end - word.start:.3f} {word.text}\n"
        for voice, turns, is_active in zip(VOICES, utterances, activity.T, strict=True)
        for (_, words), onset in zip(turns, find_runs(is_active)[:, 0] / FRAME_RATE, strict=True)
        for word in words
        if onset + word.end <= SECONDS
    )
    speech = [np.concatenate([samples for samples, _ in turns]) for turns in utterances]
    return Timeline(activity, [None] * len(VOICES)), speech, ctm


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, corpus, ctm = np.random.default_rng(arguments.seed), Corpus(), ""
    lines = [row.split("\t")[1] for _, row in read_lines(LINES)]
    # Phones are dealt out to words by count, so each word must have as many when said alone.
    lines = [
        s
        for s in lines
        if len(synthesize_phones(s)) == sum(len(synthesize_phones(w)) for w in s.split())
    ]
    for index in range(MEETINGS):
        recording = f"timed{index + 1}"
        timeline, speech, words = simulate_dialogue(rng, list(lines))
        samples = record_meeting(rng, timeline, speech, "far" if index % 2 else "near")
        write_audio(arguments.directory, recording, samples, "flac")
        add_labels(corpus, recording, timeline, VOICES)
        ctm += words.format(id=recording)
    write_labels(arguments.directory, corpus)
    write_text(arguments.directory / "words.ctm", ctm)


if __name__ == "__main__":
    sys.exit(run_program(main))
