#!/usr/bin/env python3
"""Measure how well the turns' confidences, and the probability of the count, are calibrated.

Reads labelled corpus directories. Prints the predicted probability beside the observed accuracy.
"""

import sys
from pathlib import Path

import numpy as np

import floorholder
from floorholder.common.console import Parser, run_program
from floorholder.datatypes.spans import subtract_spans
from floorholder.scoring.der import map_speakers
from floorholder.turns import speakers_of
from libs.corpora.corpus import read_corpus

EDGES = (0, 0.4, 0.6, 0.8, 0.9, 1)


def print_calibration(heading: str, pairs: list[tuple[float, float]]) -> None:
    predicted, observed = np.transpose(pairs)
    bins = np.digitize(predicted, EDGES[1:-1])
    print(f"probability\t{heading}\tstated\tright")
    for index in np.unique(bins):
        in_bin, edges = bins == index, f"{EDGES[index]} to {EDGES[index + 1]}"
        print(
            f"{edges}\t{in_bin.sum()}\t{predicted[in_bin].mean():.2f}\t{observed[in_bin].mean():.2f}"
        )
    calibration_error = np.abs(np.bincount(bins, predicted - observed)).sum() / len(observed)
    print(f"expected calibration error: {calibration_error:.3f}")


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    turns, counts = [], []
    for corpus in map(read_corpus, parser.parse_args().corpora):
        for result in floorholder.diarize_all(corpus.audio[name] for name in corpus.reference):
            reference = corpus.reference[result.recording]
            labels = map_speakers(result.turns, reference)
            for turn in result.turns:
                speaker_spans = [t[:2] for t in reference if labels.get(t.speaker) == turn.speaker]
                error_seconds = sum(t.end - t.start for t in subtract_spans([turn], speaker_spans))
                turns.append((turn.confidence or 0, 1 - error_seconds / (turn.end - turn.start)))
            is_correct = len(result.speakers) == len(speakers_of(reference))
            counts.append((result.speaker_count_probability or 0, float(is_correct)))
    print_calibration("turns", turns)
    print_calibration("counts", counts)


if __name__ == "__main__":
    sys.exit(run_program(main))
