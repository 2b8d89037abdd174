"""Learn a role model from labelled conversations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from floorholder.common.arrays import Floats, Ints, log_softmax
from floorholder.roles import mapping as role_mapping
from floorholder.roles.features import (
    FEATURES,
    MEETING_FEATURES,
    compute_role_features,
    compute_speaker_features,
)
from floorholder.roles.floor import FloorTurns, extract_floor_turns
from floorholder.roles.model import RoleModel, count_role_members
from floorholder.roles.ngram import MAX_ORDER, train_ngram
from floorholder.turns import Turn, get_frame_slice, speakers_of, turns_to_activity

WEIGHT_DECAY = 0.1
EXCERPT_TURNS = 40
OVERSPLIT_COPIES = 3


class Conversation(NamedTuple):
    """A recording's turns, and the true role [P] of each speaker."""

    turns: FloorTurns
    mapping: Ints

    @property
    def role_sequence(self) -> Ints:
        return self.mapping[self.turns.speakers]


def build_conversation(
    turns: Sequence[Turn],
    role_by_speaker: Mapping[str, str],
    roles: Sequence[str],
    *,
    merge: bool = True,
) -> Conversation:
    """From one recording's reference turns, with each speaker's role among `roles`."""
    speakers = speakers_of(turns)
    activity = turns_to_activity(turns, speakers, max(get_frame_slice(turn).stop for turn in turns))
    mapping = np.array([roles.index(role_by_speaker[speaker]) for speaker in speakers])
    return Conversation(extract_floor_turns(activity, merge=merge), mapping)


def train_role_model(
    conversations: Sequence[Conversation],
    roles: Sequence[str],
    scale: float,
    penalty: float,
    order: int = MAX_ORDER,
    *,
    whole_calls: bool = False,
) -> RoleModel:
    """Estimate everything but the realignment's `scale` and `penalty`, which need audio.

    With `whole_calls` the model uses all FEATURES and has no chair, and is also fitted on copies
    with spurious speakers. Otherwise it uses MEETING_FEATURES, and is also fitted on excerpts.
    """
    ngram = train_ngram([example.role_sequence for example in conversations], len(roles), order)
    sizes = np.array([count_role_members(example.mapping, len(roles)) for example in conversations])
    model = RoleModel(
        roles=tuple(roles),
        ngram=ngram,
        single=sizes.max(axis=0) <= 1,
        chair=None if whole_calls else int(ngram[0].argmax()),
        ngram_weight=1.0,
        talk_weights=np.zeros((len(roles), len(FEATURES))),
        scale=scale,
        penalty=penalty,
    )
    if whole_calls:
        rng = np.random.default_rng(0)
        copies = [_add_spurious_speakers(call, rng) for call in [*conversations] * OVERSPLIT_COPIES]
        return _fit_mapping_weights(model, [*conversations, *copies], FEATURES)
    excerpts = [excerpt for example in conversations for excerpt in _cut_excerpts(example)]
    return _fit_mapping_weights(model, [*conversations, *excerpts], MEETING_FEATURES)


def _add_spurious_speakers(call: Conversation, rng: np.random.Generator) -> Conversation:
    """Simulate over-clustering: move part of a speaker's speech to a new speaker, once or twice."""
    (speakers, frames), mapping = call
    for _ in range(rng.integers(1, 3)):
        # Each turn becomes two pieces. In about half of the turns, both get the same label.
        head_frames = rng.integers(0, frames + 1) * rng.integers(0, 2, len(frames))
        frames = np.column_stack([head_frames, frames - head_frames]).ravel()
        speakers, frames = speakers.repeat(2)[frames > 0], frames[frames > 0]
        indices = np.flatnonzero(speakers == (speaker := rng.choice(speakers)))
        if len(indices) > 1:
            moved_count = rng.integers(1, len(indices) // 2 + 1)
            # The moved pieces are the first ones, the last ones, or scattered.
            orders = indices, indices[::-1], rng.permutation(indices)
            speakers[orders[rng.integers(len(orders))][:moved_count]] = len(mapping)
            mapping = np.append(mapping, mapping[speaker])
        starts = np.flatnonzero(np.diff(speakers, prepend=-1))
        speakers, frames = speakers[starts], np.add.reduceat(frames, starts)
    return Conversation(FloorTurns(speakers, frames), mapping)


def _cut_excerpts(conversation: Conversation) -> Iterator[Conversation]:
    """Every third block of EXCERPT_TURNS turns, so that the weights suit short recordings too."""
    speakers, frames = conversation.turns
    for start in range(EXCERPT_TURNS, len(speakers) - EXCERPT_TURNS, 3 * EXCERPT_TURNS):
        piece = slice(start, start + EXCERPT_TURNS)
        yield Conversation(FloorTurns(speakers[piece], frames[piece]), conversation.mapping)


def _fit_mapping_weights(
    model: RoleModel, conversations: Iterable[Conversation], feature_names: Sequence[str]
) -> RoleModel:
    """Maximise the probability of the true mappings, which also calibrates that probability.

    Equation 1 at full weight is overconfident, as speakers differ within a role.
    """
    candidate_features = [_compute_mapping_features(model, example) for example in conversations]

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        value, gradient = WEIGHT_DECAY * weights @ weights / 2, WEIGHT_DECAY * weights
        for features in candidate_features:
            log_posterior = log_softmax(features @ weights)
            value -= log_posterior[0]
            gradient += np.exp(log_posterior) @ features - features[0]
        return float(value), gradient

    role_bounds = [(None, None) if name in feature_names else (0, 0) for name in FEATURES]
    bounds = [(0, 1), *role_bounds * len(model.roles)]
    weights = minimize(
        compute_loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    talk_weights = weights[1:].reshape(model.talk_weights.shape)
    return replace(model, ngram_weight=float(weights[0]), talk_weights=talk_weights)


def _compute_mapping_features(model: RoleModel, example: Conversation) -> Floats:
    """Features of the reference mapping (row 0) and its alternatives: [M, 1 + R * F]."""
    turns, reference = example
    exclusive_roles = role_mapping.find_exclusive_roles(model, len(reference))
    alternatives = role_mapping.enumerate_mappings(exclusive_roles, len(reference))
    if alternatives is None:
        neighbors = [
            role_mapping.list_neighbor_mappings(reference, speaker, exclusive_roles)
            for speaker in range(len(reference))
        ]
        alternatives = np.unique(np.concatenate(neighbors), axis=0)
    mappings = np.vstack([reference, alternatives[(alternatives != reference).any(axis=1)]])
    speaker_features = compute_speaker_features(turns, len(reference))
    role_features = compute_role_features(turns, speaker_features, mappings, len(model.roles))
    log_likelihoods = role_mapping.compute_sequence_log_likelihoods(model, turns.speakers, mappings)
    return np.column_stack([log_likelihoods, role_features.reshape(len(mappings), -1)])
