"""Expectation-maximization (EM) on one recording: the first paper's equations 10 to 16."""

import logging
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from floorholder.common.arrays import Bools, Floats
from floorholder.hmm.factorial import NO_BIAS, Posteriors, forward_backward
from floorholder.hmm.gmm import Gmm, compute_log_likelihoods, fit_gmm, update_gmm

logger = logging.getLogger(__name__)

_MIN_OCCUPANCY = 1e-3


class EmissionModel(Protocol):
    """The speaker models that EM re-estimates."""

    def reestimate_scores(self, posteriors: Floats) -> Floats:
        """Refit to the speaker posteriors [T, P], and return the log emission scores [T, P]."""


@dataclass(frozen=True)
class EmResult:
    """The state after the last EM iteration."""

    posteriors: Posteriors
    scores: Floats
    """[T, P] the log emission scores that gave `posteriors`."""
    stay: Floats
    """[P, 2] the self-loop probabilities (inactive, active) that gave `posteriors`."""
    objective: list[float]
    """Log-likelihood per frame after each iteration."""
    converged: bool
    """False if EM stopped at the iteration limit."""


def run_em(
    emission_model: EmissionModel,
    initial_posteriors: Floats,
    count_log_posteriors: Floats,
    *,
    rounds: int,
    tolerance: float = 1e-4,
    stay: float = 0.99,
    learn_transitions: bool = True,
    power: float = 1.0,
    allowed: Bools | None = None,
    count_bias: Floats = NO_BIAS,
) -> EmResult:
    """Alternate re-estimation and forward-backward, from `initial_posteriors` [T, P].

    Stops after `rounds` iterations, or when the objective changes by less than `tolerance`. It is
    not monotonic, because equation 5 normalizes the scores across speakers. `stay` is the initial
    self-loop probability. See `forward_backward` for the other parameters.
    """
    speaker_posteriors = initial_posteriors
    self_loops: Floats = np.full((initial_posteriors.shape[1], 2), stay)
    objective: list[float] = []
    while True:
        scores = emission_model.reestimate_scores(speaker_posteriors)
        del speaker_posteriors
        posteriors = forward_backward(
            scores, count_log_posteriors, self_loops, allowed, power, count_bias
        )
        objective.append(posteriors.log_likelihood / len(scores))
        logger.debug("EM round %d: log-likelihood %.5f per frame", len(objective), objective[-1])
        converged = len(objective) > 1 and abs(objective[-1] - objective[-2]) < tolerance
        if converged or len(objective) >= rounds:
            return EmResult(posteriors, scores, self_loops, objective, converged)
        speaker_posteriors = posteriors.speakers
        if learn_transitions:
            self_loops = update_self_loops(self_loops, posteriors.transitions)
        del scores, posteriors  # Frees them before the next iteration allocates its own.


def update_self_loops(stay: Floats, transitions: Floats) -> Floats:
    """Equation 14: [P, 2, 2] -> [P, 2]. A state with no occupancy keeps its value in `stay`."""
    occupancy = transitions.sum(axis=2)
    self_loop_counts = transitions.diagonal(axis1=1, axis2=2)
    updated: Floats = np.divide(
        self_loop_counts, occupancy, out=stay.copy(), where=occupancy > _MIN_OCCUPANCY
    )
    return updated


class GmmEmissions:
    """The paper's emission model: one GMM for each speaker, over standardized frames [T, D]."""

    def __init__(self, frames: Floats, components: int = 15) -> None:
        self.frames = frames
        self.components = components
        self.gmms: list[Gmm] = []

    def reestimate_scores(self, posteriors: Floats) -> Floats:
        """Equations 15 and 16. In the first call, every speaker must have a frame."""
        scores = np.empty(posteriors.shape, dtype=np.float32)
        for speaker, weights in enumerate(posteriors.T):
            is_selected = weights > _MIN_OCCUPANCY
            frames = self.frames[is_selected]
            if speaker == len(self.gmms):
                self.gmms.append(fit_gmm(frames, self.components, iterations=2))
            self.gmms[speaker] = update_gmm(self.gmms[speaker], frames, weights[is_selected])
            scores[:, speaker] = compute_log_likelihoods(self.gmms[speaker], self.frames)
        return scores
