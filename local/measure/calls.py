#!/usr/bin/env python3
"""Measure the CPU time of the Python calls, relative to the command's for the same work.

Reads a recording, and loops it to --seconds. Prints a TSV table of milliseconds per recording,
without process start-up. The command takes all the copies as one batch.
"""

import io
import logging
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import floorholder
from floorholder.audio.reading import read_mono
from floorholder.cli import main as run_command
from floorholder.common.arrays import SAMPLE_RATE
from floorholder.common.console import Parser, run_program
from floorholder.datatypes.spans import make_turns_exclusive
from floorholder.turns import Turn

WORD_SECONDS = 0.3


def measure_milliseconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    start_time = time.process_time()
    for _ in range(repeat_count):
        function()
    return 1000 * (time.process_time() - start_time) / repeat_count


def build_transcript(turns: list[Turn]) -> dict[str, object]:
    """Numbered words that fill the turns."""
    segments = []
    for turn in make_turns_exclusive(turns):
        starts = np.arange(turn.start, turn.end, WORD_SECONDS).tolist()
        words = [{"word": f" w{t:.1f}", "start": t, "end": t + WORD_SECONDS} for t in starts]
        segments.append({"start": turn.start, "end": turn.end, "words": words})
    return {"segments": segments}


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("audio", type=Path)
    add("--seconds", type=int, default=10, help="of each recording (%(default)s)")
    add("--copies", type=int, default=1000, help="how many there are (%(default)s)")
    forms = ("path", "file", "bytes", "waveform")
    add("--forms", nargs="+", choices=forms, default=forms, help="of the audio (all)")
    args = parser.parse_args()
    logging.getLogger("floorholder").setLevel(logging.ERROR)
    samples = np.resize(read_mono(args.audio), args.seconds * SAMPLE_RATE)
    floorholder.diarize(samples[: 10 * SAMPLE_RATE], SAMPLE_RATE)  # loads the networks

    with tempfile.TemporaryDirectory() as temporary:
        directory, copies = Path(temporary), args.copies
        soundfile.write(path := directory / "clip.wav", samples, SAMPLE_RATE)
        (directory / "audio").mkdir()
        for number in range(copies):
            (directory / "audio" / f"{number}.wav").hardlink_to(path)
        arguments = ["diarize", f"{directory}/audio", "-o", f"{directory}/out"]
        command_ms = measure_milliseconds(partial(run_command, arguments)) / copies
        print("call\tms\tof the command's", f"the command\t{command_ms:.2f}\t100.0%", sep="\n")

        def print_timing(name: str, function: Callable[[], object]) -> None:
            elapsed_ms = measure_milliseconds(function, copies)
            print(f"{name}\t{elapsed_ms:.2f}\t{elapsed_ms / command_ms:.1%}", flush=True)

        data, latest = path.read_bytes(), {}
        waveform = {"waveform": samples, "sample_rate": SAMPLE_RATE}

        def diarize_form(form: str) -> None:
            audio = (path, io.BytesIO(data), data, waveform)[forms.index(form)]
            latest["result"] = floorholder.diarize(audio)

        for form in args.forms:
            print_timing(f"diarize({form})", partial(diarize_form, form))
        result = latest["result"]
        transcript = build_transcript(result.turns)
        for function in (result.to_dict, result.to_annotation, result.to_dataframe):
            function()  # its imports
            print_timing(function.__name__, function)
        print_timing(
            "assign_word_speakers", lambda: floorholder.assign_word_speakers(result, transcript)
        )


if __name__ == "__main__":
    sys.exit(run_program(main))
