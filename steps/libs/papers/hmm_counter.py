"""The counter's baseline in Table 1: an HMM with a Gaussian mixture for each speaker count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from floorholder.common.arrays import Floats
from floorholder.counting.forward_backward import CLASS_COUNT, compute_log_marginals
from floorholder.hmm.gmm import Gmm, compute_log_likelihoods, fit_gmm
from libs.training.counter_labels import LabeledSequence, compute_confusion_matrix


@dataclass(frozen=True)
class Hmm:
    mean: Floats
    """[D]"""
    scale: Floats
    """[D]"""
    gmms: dict[int, Gmm]
    """Over standardised inputs, for each count seen in training."""
    transitions: Floats
    """[5, 5] log p(column's count | row's count)."""


def train_hmm(
    sequences: Sequence[LabeledSequence], components: int = 15, iterations: int = 20
) -> Hmm:
    """Maximum likelihood on (inputs [T, D], counts [T]), with add-one smoothed transitions."""
    frames = np.concatenate([inputs for inputs, _ in sequences])
    labels = np.concatenate([counts for _, counts in sequences])
    mean = frames.mean(axis=0, dtype=np.float64).astype(np.float32)
    frames -= mean
    scale = np.sqrt(frames.var(axis=0) + 1e-8)
    frames /= scale
    gmms = {int(n): fit_gmm(frames[labels == n], components, iterations) for n in np.unique(labels)}
    transition_counts = 1 + np.sum(
        [compute_confusion_matrix(counts[:-1], counts[1:]) for _, counts in sequences], axis=0
    )
    return Hmm(
        mean, scale, gmms, np.log(transition_counts / transition_counts.sum(axis=1, keepdims=True))
    )


def compute_count_log_marginals(model: Hmm, inputs: Floats) -> Floats:
    """log p(n_t | A_1..T), with a uniform first count: [T, D] -> [T, 5]."""
    frames = (inputs - model.mean) / model.scale
    potentials = np.full((len(frames), CLASS_COUNT), -np.inf, dtype=np.float32)
    for count, gmm in model.gmms.items():
        potentials[:, count] = compute_log_likelihoods(gmm, frames)
    return compute_log_marginals(potentials, model.transitions)
