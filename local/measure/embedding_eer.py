#!/usr/bin/env python3
"""Print the equal error rate between single-speaker subsegments of one recording.

Each CORPUS has audio/ and ref.rttm. The subsegments are cut from the reference, outside overlap.
The trials of all recordings in a corpus are pooled, so one threshold must serve them all.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorholder.audio.discovery import find_recordings
from floorholder.audio.reading import read_mono
from floorholder.common.arrays import (
    FRAME_SHIFT,
    MEL_BINS,
    SAMPLE_RATE,
    STRIDE,
    Floats,
    Ints,
    find_runs,
    normalize_l2,
)
from floorholder.common.console import Parser, run_program
from floorholder.common.onnx_session import Session, open_session
from floorholder.dsp import mfcc
from floorholder.embedding.extractor import EmbeddingNetwork
from floorholder.formats.rttm import read_rttm
from floorholder.turns import Turn
from libs.training.verification import compute_equal_error_rate, score_pairs

STEP_SAMPLES = STRIDE * FRAME_SHIFT
SUBSEGMENT_STEPS, CONTEXT_STEPS = 19, 8
MAX_SUBSEGMENT_COUNT = 120
"""For each recording."""


class Subsegments(NamedTuple):
    power: Floats
    """[N, T, MEL_BINS], with CONTEXT_STEPS of the recording on either side."""
    speakers: Ints
    """[N]"""


def select_subsegments(turns: Sequence[Turn], step_count: int) -> Ints:
    """[N, 2]: the first step and the speaker index of a sample of disjoint subsegments."""
    names = sorted({turn.speaker for turn in turns})
    activity = np.zeros((len(names), step_count), bool)
    for turn in turns:
        start, end = (round(time * SAMPLE_RATE / STEP_SAMPLES) for time in (turn.start, turn.end))
        activity[names.index(turn.speaker), start:end] = True
    rows = [
        (first, speaker)
        for speaker, single_speaker_mask in enumerate(activity & (activity.sum(axis=0) == 1))
        for start, end in find_runs(single_speaker_mask)
        for first in range(start, end - SUBSEGMENT_STEPS + 1, SUBSEGMENT_STEPS)
    ]
    shuffled = np.random.default_rng(0).permutation(np.array(rows, int).reshape(-1, 2))
    return shuffled[:MAX_SUBSEGMENT_COUNT]


def read_subsegments(corpus: Path) -> Iterator[Subsegments]:
    references = read_rttm(corpus / "ref.rttm")
    length = (SUBSEGMENT_STEPS + 2 * CONTEXT_STEPS) * STEP_SAMPLES + 2 * mfcc.MARGIN
    for name, path in find_recordings([corpus / "audio"]).items():
        samples = read_mono(path) * mfcc.INT16_SCALE
        rows = select_subsegments(references.get(name, []), len(samples) // STEP_SAMPLES)
        if len(rows) > 1:
            samples = np.pad(samples, CONTEXT_STEPS * STEP_SAMPLES + mfcc.MARGIN)
            frames = (mfcc.cut_frames(samples[i * STEP_SAMPLES :][:length]) for i in rows[:, 0])
            power = np.array([mfcc.compute_power_spectrum(clip)[0] for clip in frames])
            yield Subsegments(power @ mfcc.build_mel_filters(MEL_BINS), rows[:, 1])


def measure_error_rate(session: Session, recordings: Sequence[Subsegments]) -> float:
    trials = []
    for power, speakers in recordings:
        frames = np.concatenate(
            [session.run(["frames"], {EmbeddingNetwork.INPUT: clip[None]})[0] for clip in power]
        )
        vectors = normalize_l2(frames[:, CONTEXT_STEPS:-CONTEXT_STEPS].sum(axis=1))
        trials.append(score_pairs(vectors, speakers))
    return compute_equal_error_rate(*map(np.concatenate, zip(*trials, strict=True)))


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpora", metavar="CORPUS", type=Path, nargs="+")
    parser.add_argument("--networks", metavar="ONNX", type=Path, nargs="+", required=True)
    arguments = parser.parse_args()
    sessions = [open_session(path.read_bytes()) for path in arguments.networks]
    print("corpus", *arguments.networks, sep="\t")
    for corpus in arguments.corpora:
        recordings = list(read_subsegments(corpus))
        rates = (f"{measure_error_rate(session, recordings):.1f}" for session in sessions)
        print(corpus.name, *rates, sep="\t", flush=True)


if __name__ == "__main__":
    sys.exit(run_program(main))
