"""A benchmark command for each option, with inputs derived from the default result."""

from pathlib import Path
from typing import get_args

import numpy as np

import floorholder
from floorholder.config.settings import Format
from floorholder.datatypes.spans import make_turns_exclusive
from floorholder.formats.rttm import format_rttm
from floorholder.formats.text import write_text
from libs.measure.timing import PROGRAM, Command

WORD_SECONDS = 0.3
TURNS_PER_CORRECTION = 20


def build_feature_commands(audio: Path, directory: Path) -> dict[str, Command]:
    """The first is the default run. Their inputs and outputs go to `directory`."""
    directory.mkdir(exist_ok=True)
    name, turns = audio.stem, floorholder.diarize(audio).turns
    rttm, corrections, words = (directory / file for file in ("all.rttm", "some.rttm", "words.ctm"))
    write_text(rttm, format_rttm(name, turns))
    write_text(corrections, format_rttm(name, turns[::TURNS_PER_CORRECTION]))
    starts = [t for turn in make_turns_exclusive(turns) for t in np.arange(*turn[:2], WORD_SECONDS)]
    write_text(words, "".join(f"{name} 1 {t:.2f} {WORD_SECONDS} w{t:.1f}\n" for t in starts))
    voices, speaker = (
        directory / "voices",
        max(turns, key=lambda turn: turn.end - turn.start).speaker,
    )
    floorholder.enroll("Ann", audio, voices, rttm=rttm, speaker=speaker)

    def build_command(*options: str | Path) -> Command:
        return Command(
            [PROGRAM, "diarize", audio, "-o", directory / "out", *options], directory / "out"
        )

    enroll_arguments = (
        "enroll",
        "Ann",
        audio,
        "--rttm",
        rttm,
        "--speaker",
        speaker,
        "--voices",
        directory / "new",
    )
    formats = ",".join(get_args(Format))
    return {
        "plain": build_command(),
        "--num-speakers": build_command("--num-speakers", "4"),
        "--speech": build_command("--speech", rttm),
        "--corrections": build_command("--corrections", corrections),
        "--roles": build_command("--roles", "ami"),
        "--voices": build_command("--voices", voices),
        "--link": build_command("--link", "true"),
        "--transcript": build_command("--transcript", words),
        "all formats": build_command("--format", formats),
        "all formats, with words": build_command("--format", formats, "--transcript", words),
        "--config paper": build_command("--config", "paper"),
        "enroll": Command([PROGRAM, *enroll_arguments], directory / "new"),
        "score": Command([PROGRAM, "score", rttm, corrections]),
    }
