"""Frame-level speaker confusion and overlap detection: the first paper's Tables 3 and 4."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from floorholder.common.arrays import MAX_SIMULTANEOUS, Bools, Floats, Ints
from libs.training.counter_labels import compute_confusion_matrix


def align_speakers(reference: Bools, hypothesis: Floats) -> Floats:
    """Order the columns of `hypothesis` [T, Q] as those of `reference` [T, P], for Q <= P: [T, P].

    `hypothesis` is above 0 where a speaker is active. The assignment maximises shared frames.
    """
    rows, columns = linear_sum_assignment(
        reference.T.astype(float) @ (hypothesis > 0), maximize=True
    )
    aligned = np.zeros(reference.shape)
    aligned[:, rows] = hypothesis[:, columns]
    return aligned


def compute_speaker_confusion(reference: Bools, aligned: Floats) -> Ints:
    """Table 3, [5, 5], over frames with at most one true speaker, of up to four in all.

    Class 0 is silence and class p the p-th speaker. Of several hypothesised, the top one counts.
    """
    is_non_overlapped = reference.sum(axis=1) <= 1
    reference_classes, hypothesis_classes = (
        np.where(x.any(axis=1), x.argmax(axis=1) + 1, 0) for x in (reference, aligned)
    )
    return compute_confusion_matrix(
        reference_classes[is_non_overlapped], hypothesis_classes[is_non_overlapped]
    )


def count_overlap_frames(reference: Bools, aligned: Floats) -> Ints:
    """Table 4, [3, 3]. For 2, 3 and 4 reference speakers: the number of frames, of those with
    the correct count, and of those with the correct set of speakers."""
    hypothesis = aligned > 0
    speaker_counts = reference.sum(axis=1)
    masks = (
        np.ones(len(reference), bool),
        hypothesis.sum(axis=1) == speaker_counts,
        (hypothesis == reference).all(axis=1),
    )
    histograms = [
        np.bincount(speaker_counts[mask], minlength=MAX_SIMULTANEOUS + 1) for mask in masks
    ]
    return np.column_stack([histogram[2 : MAX_SIMULTANEOUS + 1] for histogram in histograms])
