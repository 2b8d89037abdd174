"""Role recognition: the second paper's case 2, plus turn-taking features.

A mapping is the role of each speaker, [P]; several are [M, P].
"""

from itertools import permutations, product
from math import perm

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints, log_softmax
from floorholder.roles.features import compute_role_features, compute_speaker_features
from floorholder.roles.floor import FloorTurns
from floorholder.roles.model import RoleModel, compute_change_log_probabilities, count_role_members
from floorholder.roles.ngram import MAX_ORDER, extract_ngrams

MAX_MAPPINGS = 1024


def compute_sequence_log_likelihoods(model: RoleModel, speakers: Ints, mappings: Ints) -> Floats:
    """Equation 1 for the turns' speakers [N], given the first two, under each mapping: [M]."""
    prior = compute_change_log_probabilities(model, mappings)
    first, second, third = np.moveaxis(mappings[:, extract_ngrams(speakers, MAX_ORDER)], -1, 0)
    log_likelihoods: Floats = prior[np.arange(len(mappings))[:, None], first, second, third].sum(1)
    return log_likelihoods


def find_exclusive_roles(model: RoleModel, num_speakers: int) -> Bools:
    """The roles that at most one of so many speakers may hold: [R]."""
    num_roles = len(model.roles)
    if num_speakers > num_roles and model.single.all():
        chair_only: Bools = np.arange(num_roles) == model.chair
        return chair_only
    return model.single


def enumerate_mappings(is_exclusive: Bools, num_speakers: int) -> Ints | None:
    """Every allowed mapping, or None if there are too many to try."""
    roles = range(len(is_exclusive))
    if is_exclusive.all() and perm(len(roles), num_speakers) <= MAX_MAPPINGS:
        return np.array(list(permutations(roles, num_speakers)))
    if len(roles) ** num_speakers > MAX_MAPPINGS:
        return None
    mappings = np.array(list(product(roles, repeat=num_speakers)))
    allowed: Ints = mappings[
        (count_role_members(mappings, len(roles))[:, is_exclusive] <= 1).all(axis=1)
    ]
    return allowed


def list_neighbor_mappings(mapping: Ints, speaker: int, is_exclusive: Bools) -> Ints:
    """The mappings [R, P] that give one speaker each role, swapping if the role is exclusive."""
    roles = np.arange(len(is_exclusive))
    displaced = (mapping == roles[:, None]) & is_exclusive[:, None]
    neighbors = np.where(displaced, mapping[speaker], mapping)
    neighbors[:, speaker] = roles
    return neighbors


def map_roles(model: RoleModel, turns: FloorTurns, num_speakers: int) -> tuple[Ints, Floats]:
    """The most likely mapping [P], and the probability of each speaker's role in it [P].

    Both are exact for a few speakers. For more, coordinate ascent finds a local maximum,
    and a probability is conditional on the roles of the others.
    """
    speaker_features = compute_speaker_features(turns, num_speakers)

    def score_mappings(mappings: Ints) -> Floats:
        sequence_scores = compute_sequence_log_likelihoods(model, turns.speakers, mappings)
        features = compute_role_features(turns, speaker_features, mappings, len(model.roles))
        feature_scores: Floats = (features * model.talk_weights).sum(axis=(1, 2))
        return feature_scores + model.ngram_weight * sequence_scores

    is_exclusive = find_exclusive_roles(model, num_speakers)
    mappings = enumerate_mappings(is_exclusive, num_speakers)
    if mappings is not None:
        posterior = np.exp(log_softmax(score_mappings(mappings)))
        best = mappings[posterior.argmax()]
        return best, posterior @ (mappings == best)

    speaker_weights = model.talk_weights[:, : speaker_features.shape[1]]
    mapping = _assign_greedily(speaker_features @ speaker_weights.T, is_exclusive)
    probabilities = np.zeros(num_speakers)
    has_changed = True
    while has_changed:
        has_changed = False
        for speaker in range(num_speakers):
            candidates = list_neighbor_mappings(mapping, speaker, is_exclusive)
            scores = log_softmax(score_mappings(candidates))
            if scores.max() > scores[mapping[speaker]] + 1e-6:
                mapping, has_changed = candidates[scores.argmax()], True
            probabilities[speaker] = np.exp(scores[mapping[speaker]])
    return mapping, probabilities


def _assign_greedily(role_scores: Floats, is_exclusive: Bools) -> Ints:
    """An allowed mapping from each speaker's score for each role [P, R], highest score first."""
    mapping = np.zeros(len(role_scores), np.int64)
    is_taken = np.zeros_like(is_exclusive)
    for speaker in np.argsort(-role_scores.max(axis=1), kind="stable"):
        role = mapping[speaker] = np.where(is_taken, -np.inf, role_scores[speaker]).argmax()
        is_taken[role] = is_exclusive[role]
    return mapping
