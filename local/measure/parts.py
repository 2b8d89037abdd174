#!/usr/bin/env python3
"""Measure the ablations of the default system.

Reads a labelled corpus. Prints a row for each variant: its errors in percent, the recordings
with a wrong speaker count, and its change in DER with a paired 95% bootstrap interval.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from floorholder.common.console import Parser, run_program
from floorholder.common.scheduler import limit_blas_threads
from floorholder.config import parsing
from floorholder.models.loading import load_models
from floorholder.scoring.bootstrap import bootstrap_ratio_interval
from floorholder.scoring.der import Errors, score_recording, total
from floorholder.turns import speakers_of
from libs.corpora.corpus import read_corpus
from libs.measure.ablations import decode_variants


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parsing.add_options(parser, expert=True)
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.corpus)
    models = load_models(settings := parsing.settings_from_arguments(arguments))

    errors: dict[str, list[Errors]] = defaultdict(list)
    wrong_counts: Counter[str] = Counter()
    with limit_blas_threads():
        for name, reference in corpus.reference.items():
            speaker_count = len(speakers_of(reference))
            for variant, turns in decode_variants(
                corpus.audio[name], speaker_count, settings, models
            ):
                errors[variant].append(score_recording(reference, turns, corpus.uem.get(name)))
                wrong_counts[variant] += len(speakers_of(turns)) != speaker_count

    print("variant\tDER\tmissed\tfalse alarm\tconfusion\twrong counts\tchange in DER")
    default = errors["default"]
    for variant, variant_errors in errors.items():
        overall = total(variant_errors)
        parts = (overall.missed, overall.false_alarm, overall.confusion)
        rates = [f"{rate:.2f}" for rate in (overall.der, *map(overall.to_percent, parts))]
        differences = [
            a.error_seconds - b.error_seconds for a, b in zip(variant_errors, default, strict=True)
        ]
        value, low, high = bootstrap_ratio_interval(
            differences, [item.scored for item in variant_errors]
        )
        change = f"{value:+.2f} ({low:+.2f} to {high:+.2f})"
        print(
            variant, *rates, f"{wrong_counts[variant]} of {len(variant_errors)}", change, sep="\t"
        )


if __name__ == "__main__":
    sys.exit(run_program(main))
