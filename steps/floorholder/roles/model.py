"""A role model, and the probability that it gives to each change of speaker."""

from dataclasses import dataclass

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints
from floorholder.roles.ngram import MAX_ORDER, NGram


@dataclass(frozen=True)
class RoleModel:
    """The turn order and turn-taking statistics of R roles."""

    roles: tuple[str, ...]
    ngram: NGram
    """Over turns with a speaker's consecutive ones merged."""
    single: Bools
    """[R] whether the role never had two holders in one training recording."""
    chair: int | None
    """The role, if any, that stays single even when there are more speakers than roles."""
    ngram_weight: float
    """Of equation 1, in the score of a mapping from speakers to roles."""
    talk_weights: Floats
    """[R, F] of features.FEATURES, in the same score."""
    scale: float
    """Of the n-gram's log-probabilities against the speaker scores, in realignment."""
    penalty: float
    """For inserting a turn, in realignment."""
    voice_model: str | None = None
    """The voice model with which `scale` and `penalty` were tuned. None suits any."""


def count_role_members(mappings: Ints, num_roles: int) -> Ints:
    """How many speakers hold each role: [..., P] -> [..., R]."""
    sizes: Ints = (mappings[..., None] == np.arange(num_roles)).sum(axis=-2)
    return sizes


def compute_change_log_probabilities(model: RoleModel, mappings: Ints) -> Floats:
    """log p(next speaker | last two) by their three roles: [..., P] -> [..., R, R, R].

    A role's probability is shared among its holders and normalised over the speakers who can
    come next. With one speaker for each role, this is the n-gram without its repeats.
    """
    num_roles = len(model.roles)
    is_same_role = np.eye(num_roles, dtype=bool)
    trigram = np.broadcast_to(model.ngram[-1], (num_roles,) * MAX_ORDER)
    # Training never saw a single role follow itself, but here two speakers may have to share it.
    trigram = np.where(is_same_role & model.single, model.ngram[0], trigram)
    sizes = count_role_members(mappings, num_roles)[..., None, None, :]
    per_speaker = trigram / np.maximum(sizes, 1)
    total = (per_speaker * np.maximum(sizes - is_same_role, 0)).sum(axis=-1, keepdims=True)
    log_probabilities: Floats = np.log(per_speaker / np.where(total > 0, total, 1))
    return log_probabilities
