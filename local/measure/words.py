#!/usr/bin/env python3
"""Print the word error rate, and the proportion of words that were given to the wrong speaker.

Reads ref.rttm and words.ctm of a corpus from make_word_sample.py or make_timed_meetings.py, and
the <id>.json files that `floorholder diarize --format json` wrote with --transcript or
--transcribe. Speakers are paired as for DER. A word's speaker is scored only if the word aligns
with a reference word of the same spelling. Case, punctuation, fillers and numbers are ignored, as
references spell out the numbers that Whisper writes in digits.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorholder.common.console import Parser, run_program
from floorholder.datatypes.words import normalize_spelling
from floorholder.formats.rttm import read_rttm
from floorholder.formats.text import read_lines, read_text
from floorholder.scoring.der import map_speakers
from floorholder.turns import Turn

UTTERANCE_PAUSE = 0.5
"""Seconds. Both word sequences are ordered by utterance, which ends at a longer pause."""
_IGNORED = re.compile(
    r"|.*\d.*|u[hm]+|[hm]+m|mhm|er|ah|oh|zero|one|two|three|four|five|six|seven|eight|nine|ten"
    r"|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen|(twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|hundred|thousand|dollars?|percent"
)


class Token(NamedTuple):
    start: float
    end: float
    speaker: str
    text: str


def order_tokens(tokens: list[Token]) -> list[Token]:
    """Normalized tokens, with each speaker's utterances kept whole in overlap."""
    utterances: dict[str, list[list[Token]]] = defaultdict(list)
    for token in sorted(tokens, key=lambda token: token.start):
        previous = utterances[token.speaker]
        if not previous or token.start - previous[-1][-1].end > UTTERANCE_PAUSE:
            previous.append([])
        previous[-1].append(token)
    return [
        token._replace(text=text)
        for token in chain.from_iterable(sorted(chain.from_iterable(utterances.values())))
        for text in map(normalize_spelling, token.text.split("-"))
        if not _IGNORED.fullmatch(text)
    ]


def compute_edit_distance(reference: list[str], hypothesis: list[str]) -> int:
    steps, words = np.arange(len(hypothesis) + 1), np.array(hypothesis, str)
    row = steps
    for word in reference:
        row = np.r_[row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (words != word))]
        row = np.minimum.accumulate(row - steps) + steps  # insertions
    return int(row[-1])


def score_recording(
    reference: list[Token], hypothesis: list[Token], turns: list[Turn], terms: set[str]
) -> Counter[str]:
    """Counts that can be added over recordings. Both lists have the reference's speakers."""
    texts = [token.text for token in reference], [token.text for token in hypothesis]
    counts = Counter(words=len(reference), errors=compute_edit_distance(*texts))
    for term in terms:
        expected, actual = (len(re.findall(rf"\b{term}\b", " ".join(side))) for side in texts)
        counts.update(terms=expected, recalled=min(expected, actual))
        counts.update(false_terms=max(actual - expected, 0))
    is_overlapped = [
        len({turn.speaker for turn in turns if turn.start <= (start + end) / 2 < turn.end}) > 1
        for start, end, *_ in reference
    ]
    counts["overlapped"] = sum(is_overlapped)
    for i, j, size in SequenceMatcher(None, *texts, autojunk=False).get_matching_blocks():
        for offset in range(size):
            counts.update(aligned=1, overlapped_aligned=is_overlapped[i + offset])
            counts["wrong_speaker"] += (
                reference[i + offset].speaker != hypothesis[j + offset].speaker
            )
    return counts


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--vocabulary", type=Path, help="also print the recall of these terms")
    arguments = parser.parse_args()
    references = defaultdict(list)
    for _, line in read_lines(arguments.corpus / "words.ctm"):
        recording, speaker, start, duration, text = line.split()
        end = float(start) + float(duration)
        references[recording].append(Token(float(start), end, speaker, text))
    lines = read_lines(arguments.vocabulary) if arguments.vocabulary else ()
    terms = {" ".join(map(normalize_spelling, line.split())).strip() for _, line in lines} - {""}

    totals: Counter[str] = Counter()
    for recording, turns in read_rttm(arguments.corpus / "ref.rttm").items():
        document = json.loads(read_text(arguments.output / f"{recording}.json"))
        mapping = map_speakers(turns, [Turn(**turn) for turn in document["turns"]])
        hypothesis = [
            Token(word["start"], word["end"], mapping.get(word["speaker"], ""), word["word"])
            for segment in document["segments"]
            for word in segment["words"]
        ]
        reference = order_tokens(references[recording])
        totals.update(score_recording(reference, order_tokens(hypothesis), turns, terms))

    for title, numerator, denominator in (
        ("word errors", "errors", "words"),
        ("wrong speaker", "wrong_speaker", "aligned"),
        ("recognized in overlap", "overlapped_aligned", "overlapped"),
        ("terms recognized", "recalled", "terms"),
        ("terms written but not said", "false_terms", "terms"),
    ):
        if total := totals[denominator]:
            print(f"{title}: {totals[numerator]} of {total} ({totals[numerator] / total:.1%})")


if __name__ == "__main__":
    sys.exit(run_program(main))
