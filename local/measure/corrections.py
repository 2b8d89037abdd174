#!/usr/bin/env python3
"""Measure the turns that the report suggests after one turn was given to someone new.

Reads a corpus directory with a reference, which stands in for the user. Each pair of decoded
speakers is merged, and each turn of the one with less speech is the first correction in turn.
Prints a TSV table, for all turns of that speaker and for only the corrected one.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from floorholder import Diarization, diarize_all
from floorholder.common.console import Parser, run_program
from floorholder.exports.review_queue import find_similar_turns
from floorholder.exports.text_layout import bridge_turns_for_reading
from floorholder.turns import Turn
from libs.corpora.corpus import read_corpus

MIN_SEED_SECONDS = 2.0
"""A user would not recognize a new voice in a shorter turn."""


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = read_corpus(parser.parse_args().corpus)
    trials = defaultdict(list)
    for result in diarize_all(corpus.audio):
        for condition, seconds in run_trials(result, corpus.reference[result.recording]):
            trials[condition].append(seconds)
    print("the new speaker has\ttrials\tsuggested seconds\tprecision\trecall")
    for condition, rows in sorted(trials.items()):
        correct, suggested, expected = np.sum(rows, axis=0)
        rates = [f"{100 * correct / n:.0f}" if n else "undefined" for n in (suggested, expected)]
        print(condition, len(rows), f"{suggested / len(rows):.1f}", *rates, sep="\t")


def run_trials(
    result: Diarization, reference: list[Turn]
) -> Iterator[tuple[str, tuple[float, float, float]]]:
    """The condition, and the seconds that were correctly suggested, suggested, and expected."""
    turns = bridge_turns_for_reading(result.turns, exclusive=False)
    people = {turn: find_dominant_speaker(turn, reference) for turn in turns}
    groups = [[turn for turn in turns if turn.speaker == name] for name in result.speaker_names]
    for smaller, larger in combinations(sorted(groups, key=sum_seconds), 2):
        majority = max(
            larger, key=lambda t: sum_seconds([u for u in larger if people[u] == people[t]])
        )
        for seed in smaller:
            if seed.end - seed.start < MIN_SEED_SECONDS or people[seed] == people[majority]:
                continue
            for condition, others in ("more turns", smaller), ("one turn", []):
                merged = [seed, *(turn for turn in others + larger if turn != seed)]
                unnamed = [turn._replace(speaker="") for turn in merged]
                suggested = [
                    merged[n] for n in find_similar_turns(unnamed, result.span_embeddings)[0]
                ]
                expected = [turn for turn in merged[1:] if people[turn] == people[seed]]
                correct = [turn for turn in suggested if turn in expected]
                yield (
                    condition,
                    (sum_seconds(correct), sum_seconds(suggested), sum_seconds(expected)),
                )


def find_dominant_speaker(turn: Turn, reference: list[Turn]) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for other in reference:
        seconds[other.speaker] += max(min(turn.end, other.end) - max(turn.start, other.start), 0)
    return max(seconds, key=seconds.__getitem__)


def sum_seconds(turns: list[Turn]) -> float:
    return sum(turn.end - turn.start for turn in turns)


if __name__ == "__main__":
    sys.exit(run_program(main))
