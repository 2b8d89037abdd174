#!/usr/bin/env python3
"""Measure right and false names, for `--voices` and for `--link`, at several thresholds.

Reads a corpus directory whose reference has one label for one person throughout. People are
enrolled from clips/audio/<label>.* in it (see simulate_enrolment.py), or else from one recording
each, which is then not scored. Prints a TSV table for names and one for links, in which a star
marks the threshold in use.
"""

import logging
import sys
from pathlib import Path

from floorholder.common.console import Parser, run_program
from floorholder.config import parsing
from floorholder.models.loading import load_models, load_thresholds
from libs.training.identification_trials import (
    collect_trials,
    count_links,
    count_names,
    format_rate,
)

OFFSETS = [0.02 * step for step in range(-5, 6)]


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parsing.add_options(parser)
    arguments = parser.parse_args()
    models = load_models(settings := parsing.settings_from_arguments(arguments))
    defaults = load_thresholds(settings, models.voice_model)
    logging.getLogger("floorholder").setLevel(logging.ERROR)
    trials = collect_trials(arguments.corpus, settings, models)
    people_count = len(set(trials.identities))
    print(f"{models.voice_model.name}: {len(trials.speakers)} speakers are {people_count} people")

    print("threshold", "enrolled", "right name", "wrong name", "stranger named", sep="\t")
    thresholds = [defaults.name + offset for offset in OFFSETS]
    for label, proportion in ("all", 1.0), ("half", 0.5):
        counts = count_names(trials, thresholds, proportion)
        for offset, threshold, count in zip(OFFSETS, thresholds, counts, strict=True):
            rates = [format_rate(count, key, "enrolled") for key in ("right", "wrong")]
            strangers = format_rate(count, "named", "strangers")
            print(f"{threshold:.3f}{'*' * (offset == 0)}", label, *rates, strangers, sep="\t")

    print("threshold", "labels", "right links", "false links", sep="\t")
    for offset in OFFSETS:
        count = count_links(trials, threshold := defaults.link + offset)
        right_links = f"{count['right links']}/{count['possible links']}"
        cells = count["labels"], right_links, count["false links"]
        print(f"{threshold:.3f}{'*' * (offset == 0)}", *cells, sep="\t")


if __name__ == "__main__":
    sys.exit(run_program(main))
