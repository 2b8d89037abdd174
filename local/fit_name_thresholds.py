#!/usr/bin/env python3
"""Fit the shipped network's thresholds for names and for links, and write them to OUT.

Each CORPUS is one that local/measure/names.py takes. Prints each corpus's rates at the fitted
thresholds, and then cross-validated: people are split in two, and each half is scored with the
thresholds of the other.
"""

import logging
import sys
from collections import Counter
from pathlib import Path

from floorholder.common.console import Parser, run_program
from floorholder.config import parsing
from floorholder.formats.text import write_text
from floorholder.models.loading import load_models
from floorholder.naming.thresholds import format_thresholds
from libs.training.identification_trials import collect_trials, format_rate
from libs.training.name_thresholds import cross_validate, evaluate_thresholds, fit_thresholds


def print_row(corpus: Path, label: str, count: Counter[str]) -> None:
    rates = [format_rate(count, key, "enrolled") for key in ("right", "wrong")]
    rates += [format_rate(count, "named", "strangers")]
    links = count["people"], count["labels"], count["false links"]
    print(corpus.name, label, *rates, *links, sep="\t")


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpora", metavar="CORPUS", type=Path, nargs="+")
    parser.add_argument("out", metavar="OUT", type=Path, help="the .json file to write")
    parsing.add_options(parser)
    parser.set_defaults(voice_model="small")
    arguments = parser.parse_args()
    models = load_models(settings := parsing.settings_from_arguments(arguments))
    logging.getLogger("floorholder").setLevel(logging.ERROR)
    corpora = [collect_trials(corpus, settings, models) for corpus in arguments.corpora]
    thresholds = fit_thresholds(corpora)
    write_text(arguments.out, format_thresholds(thresholds, models.voice_model.version))

    print(f"name {thresholds.name}, link {thresholds.link}")
    columns = "right name", "wrong name", "stranger named", "people", "labels", "false links"
    print("corpus", "thresholds", *columns, sep="\t")
    rows = zip(arguments.corpora, corpora, cross_validate(corpora), strict=True)
    for corpus, trials, validation_count in rows:
        print_row(corpus, "fitted", evaluate_thresholds(trials, thresholds))
        print_row(corpus, "held out", validation_count)


if __name__ == "__main__":
    sys.exit(run_program(main))
