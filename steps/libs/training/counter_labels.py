"""Labels, folds and confusion matrices for the counter."""

from collections.abc import Iterable, Sequence

import numpy as np

from floorholder.common.arrays import FRAME_RATE, MAX_SIMULTANEOUS, Bools, Floats, Ints, find_runs
from floorholder.counting.forward_backward import CLASS_COUNT
from floorholder.datatypes.spans import Span
from floorholder.turns import Turn, get_frame_slice, speakers_of, turns_to_activity

LabeledSequence = tuple[Floats, Ints]
"""The counter's inputs [T, D] and the reference counts [T] of consecutive frames."""
_CHUNK_FRAMES = 30 * FRAME_RATE


def compute_count_labels(turns: Sequence[Turn], num_frames: int) -> Ints:
    """The number of active speakers in each frame [T], clipped to MAX_SIMULTANEOUS."""
    activity = turns_to_activity(turns, speakers_of(turns), num_frames)
    counts: Ints = np.minimum(activity.sum(axis=1), MAX_SIMULTANEOUS)
    return counts


def compute_scored_mask(regions: Iterable[Span] | None, num_frames: int) -> Bools:
    """The frames [T] inside a recording's UEM regions; all of them if it has none."""
    scored = np.full(num_frames, regions is None)
    for start, end in regions or ():
        scored[get_frame_slice(Turn(start, end, ""))] = True
    return scored


def build_labeled_sequences(
    inputs: Floats, turns: Sequence[Turn], regions: Iterable[Span] | None = None
) -> list[LabeledSequence]:
    """One recording's inputs [T, D] with their counts, cut into its labelled regions."""
    counts = compute_count_labels(turns, len(inputs))
    spans = find_runs(compute_scored_mask(regions, len(inputs)))
    return [(inputs[start:end], counts[start:end]) for start, end in spans]


def split_folds(recordings: Iterable[str], folds: int = 10) -> list[list[str]]:
    """The recordings that each fold holds out. With fewer recordings there are fewer folds."""
    ordered = sorted(recordings)
    return [ordered[fold::folds] for fold in range(min(folds, len(ordered)))]


def compute_confusion_matrix(reference: Ints, hypothesis: Ints, classes: int = CLASS_COUNT) -> Ints:
    """Frames of each true class (row) given to each class (column). Row sums are the support."""
    cells = reference.astype(np.int64) * classes + hypothesis
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def normalize_rows(matrix: Ints) -> Floats:
    """Each row divided by its support; NaN where there is none."""
    support = matrix.sum(axis=1, keepdims=True)
    proportions: Floats = matrix / np.where(support > 0, support, np.nan)
    return proportions


def subsample_sequences(
    examples: Iterable[tuple[str, list[LabeledSequence]]], proportion: float
) -> dict[str, list[LabeledSequence]]:
    """Keep `proportion` of the sequences, in 30 s chunks spread evenly over the corpus."""
    if proportion >= 1:
        return dict(examples)
    subsampled: dict[str, list[LabeledSequence]] = {}
    accumulator = 1.0
    for name, sequences in examples:
        subsampled[name] = []
        for inputs, counts in sequences:
            for start in range(0, len(counts), _CHUNK_FRAMES):
                if (accumulator := accumulator + proportion) >= 1:
                    accumulator -= 1
                    chunk = slice(start, start + _CHUNK_FRAMES)
                    subsampled[name].append((inputs[chunk].copy(), counts[chunk].copy()))
    return subsampled
