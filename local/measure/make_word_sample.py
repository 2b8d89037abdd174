#!/usr/bin/env python3
"""Prepare a sample of real development calls with their reference words.

Reads clones of Harper Valley and Earnings-21. Writes the corpus directories OUT/bank, OUT/stereo
and OUT/earnings, each with audio/, ref.rttm and words.ctm, whose channel field is the speaker; and
OUT/vocabulary.txt, which is Earnings-21's oracle list. Reference word times are approximate.
"""

import csv
import io
import json
import sys
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

from floorholder.common.console import Parser, run_program
from floorholder.formats.rttm import format_rttm
from floorholder.formats.text import write_text
from floorholder.turns import Turn
from libs.corpora.earnings21 import EARNINGS21
from libs.corpora.harper_valley import HARPER_VALLEY, SAMPLE_RATE
from libs.corpora.repository import Repository, open_clone

EARNINGS_ID, EARNINGS_START = "4386541", 837.0
"""The first questions of a development call: an operator, an analyst and two executives."""


class Sample:
    """A corpus directory that is written one recording at a time."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._rttm, self._ctm = directory, "", ""
        (directory / "audio").mkdir(parents=True, exist_ok=True)

    def add_recording(
        self, recording: str, samples: np.ndarray, rate: int, turns: list[Turn], words: list[str]
    ) -> None:
        """`words` has the CTM fields that follow the recording id."""
        soundfile.write(self._directory / "audio" / f"{recording}.wav", samples, rate)
        self._rttm += format_rttm(recording, turns)
        self._ctm += "".join(f"{recording} {word}\n" for word in words)
        write_text(self._directory / "ref.rttm", self._rttm)
        write_text(self._directory / "words.ctm", self._ctm)


def write_bank_calls(repository: Repository, call_count: int, output_directory: Path) -> None:
    """The first calls in order of id. The agent is on the left, and words fill their segment."""
    mono, stereo = Sample(output_directory / "bank"), Sample(output_directory / "stereo")
    calls = HARPER_VALLEY.list_calls(repository, "dev")
    complete = (call for call in calls if not repository.fetch_files(call.source_paths, 2))
    for call in islice(complete, call_count):
        speakers = {role.lower(): speaker for speaker, role in call.roles.items()}
        segments = json.loads(repository.read_file(f"data/transcript/{call.recording_id}.json"))
        words = []
        delays: dict[str, int] = {}
        for segment in sorted(segments, key=lambda segment: segment["offset_ms"]):
            role, onset_ms = segment["speaker_role"], segment["offset_ms"]
            tokens = [token for token in segment["human_transcript"].split() if token[0].isalnum()]
            for index, token in enumerate(tokens):
                delays.setdefault(role, max(onset_ms - segment["start_ms"], 0))
                seconds = segment["duration_ms"] / 1000 / len(tokens)
                start = onset_ms / 1000 + index * seconds
                words.append(f"{speakers[role]} {start:.3f} {seconds:.3f} {token}")
        mix, _ = soundfile.read(io.BytesIO(call.build_audio()))
        channels = np.zeros((len(mix), 2))
        for channel, role, path in zip(
            channels.T, ("agent", "caller"), call.source_paths, strict=True
        ):
            track, _ = soundfile.read(io.BytesIO(repository.read_file(path)))
            channel[delays[role] * SAMPLE_RATE // 1000 :][: len(track)] = track
        mono.add_recording(call.recording_id, mix, SAMPLE_RATE, call.turns, words)
        stereo.add_recording(call.recording_id, channels, SAMPLE_RATE, call.turns, words)


def write_earnings_excerpt(repository: Repository, duration: float, output_directory: Path) -> None:
    """The reference has no word times, so they are interpolated from the corpus's Kaldi output."""

    def read_lines(path: str) -> list[str]:
        return repository.read_file(f"earnings21/{path}").decode().splitlines()

    lines = read_lines(f"transcripts/nlp_references/{EARNINGS_ID}.nlp")
    rows = list(csv.DictReader(lines, delimiter="|", quoting=csv.QUOTE_NONE))
    ctm = [line.split() for line in read_lines(f"output/rev/kaldi/ctm/{EARNINGS_ID}.ctm")]
    matcher = SequenceMatcher(None, [row["token"].lower() for row in rows], [f[4] for f in ctm])
    anchors = [
        (i + offset, float(ctm[j + offset][2]))
        for i, j, size in matcher.get_matching_blocks()
        for offset in range(size)
    ]
    starts = np.interp(range(len(rows)), *np.transpose(anchors)) - EARNINGS_START
    excerpt_end = EARNINGS_START + duration
    words = [
        f"{row['speaker']} {start:.3f} 0.1 {row['token']}"
        for row, start in zip(rows, starts, strict=True)
        if 0 <= start < duration and not row["token"].startswith("<")
    ]
    calls = EARNINGS21.list_calls(repository, "dev")
    call = next(call for call in calls if call.recording_id == EARNINGS_ID)
    turns = [
        Turn(max(start - EARNINGS_START, 0), min(end - EARNINGS_START, duration), speaker)
        for start, end, speaker, _ in call.turns
        if start < excerpt_end and end > EARNINGS_START
    ]
    samples, rate = soundfile.read(io.BytesIO(call.build_audio()), dtype="float32")
    excerpt = samples[round(EARNINGS_START * rate) : round(excerpt_end * rate)]
    Sample(output_directory / "earnings").add_recording(EARNINGS_ID, excerpt, rate, turns, words)
    terms = read_lines("bias_lists/oracle_list.txt")
    write_text(output_directory / "vocabulary.txt", "\n".join(terms) + "\n")


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("harper_valley", metavar="HARPER_VALLEY_CLONE", type=Path)
    add("earnings", metavar="EARNINGS_CLONE", type=Path)
    add("output_directory", metavar="OUT", type=Path)
    add("--bank-calls", type=int, default=6, metavar="N", help="default: %(default)s")
    add("--earnings-seconds", type=float, default=181, metavar="X", help="default: %(default)s")
    arguments = parser.parse_args()
    bank = open_clone(arguments.harper_valley, HARPER_VALLEY.upstream)
    write_bank_calls(bank, arguments.bank_calls, arguments.output_directory)
    earnings = open_clone(arguments.earnings, EARNINGS21.upstream)
    write_earnings_excerpt(earnings, arguments.earnings_seconds, arguments.output_directory)


if __name__ == "__main__":
    sys.exit(run_program(main))
