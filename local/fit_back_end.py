#!/usr/bin/env python3
"""Fit the back end, and write OUT/back_end.json for `--models OUT`.

Each CORPUS is a labelled directory or data directory, such as simulate_conversations.py writes. The
embedding model (--voice-model) should not have been trained on its speakers.

Give real conversations after --calibrate. They join the fit, with excerpts of every length; they
alone set the pause length and the confidence; and their cross-validated errors are printed.
"""

import sys
from dataclasses import replace
from pathlib import Path

from floorholder.back_end.parameters import format_back_end
from floorholder.common.console import Parser, run_program
from floorholder.common.errors import InputError
from floorholder.common.scheduler import limit_blas_threads
from floorholder.config import parsing
from floorholder.config.settings import Settings
from floorholder.counting.counter import count_speakers
from floorholder.formats.text import write_text
from floorholder.models.loading import load_back_end, load_counter
from floorholder.models.paths import BACK_END_FILE
from floorholder.models.voice_model import select_voice_model
from libs.training.back_end import fit_back_end
from libs.training.corpora import extract_labeled_features
from libs.training.labeled_recording import LabeledRecording

MIN_RECORDINGS = 20


def read_recordings(directory: Path, settings: Settings) -> list[LabeledRecording]:
    """Those of a corpus in which speech is both labelled and detected."""
    recordings = [
        LabeledRecording(features, count_speakers(features, load_counter(settings)), turns, regions)
        for features, turns, regions in extract_labeled_features(directory, settings)
    ]
    if not (usable := [item for item in recordings if item.subsegments and item.activity.any()]):
        raise InputError(f"{directory}: has no recording with speech")
    return usable


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpora", metavar="CORPUS", type=Path, nargs="+")
    parser.add_argument("out", metavar="OUT", type=Path)
    parser.add_argument("--calibrate", metavar="CORPUS", type=Path, nargs="+", default=[])
    parsing.add_options(parser)
    arguments = parser.parse_args()
    settings = parsing.settings_from_arguments(arguments)
    if not settings.is_neural:
        raise InputError("the papers' system has no back end")
    with limit_blas_threads():
        simulated = [read_recordings(path, settings) for path in arguments.corpora]
        real = {str(path): read_recordings(path, settings) for path in arguments.calibrate}
        if (count := sum(map(len, [*simulated, *real.values()]))) < MIN_RECORDINGS:
            raise InputError(
                f"{count} recordings with speech are too few to fit on, and hundreds would "
                "be better; `run.sh --dev` adapts the shipped back end to a few"
            )
        voice_model = select_voice_model(settings)
        start = replace(load_back_end(settings, voice_model), voice_model=voice_model.version)
        back_end = fit_back_end(simulated, real, start)
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_text(arguments.out / BACK_END_FILE, format_back_end(back_end))


if __name__ == "__main__":
    sys.exit(run_program(main))
