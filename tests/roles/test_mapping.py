from dataclasses import replace

import numpy as np
import pytest

from floorholder import shipped
from floorholder.roles import mapping
from floorholder.roles.floor import FloorTurns
from floorholder.roles.mapping import map_roles
from floorholder.roles.model import compute_change_log_probabilities
from floorholder.roles.model_file import read_role_model

AMI = read_role_model(shipped.ROLES)
PM = AMI.roles.index("PM")


def make_chaired_meeting(num_speakers, chair, seed=0):
    """The chair takes two turns in three after another speaker."""
    rng = np.random.default_rng(seed)
    speakers = [chair]
    while len(speakers) < 300:
        speaker = chair if rng.random() < 2 / 3 else rng.integers(num_speakers)
        if speaker != speakers[-1]:
            speakers.append(speaker)
    return FloorTurns(np.array(speakers), rng.integers(50, 600, len(speakers)))


@pytest.mark.parametrize("num_speakers", [3, 4, 5, 6, 9, 20, 64])
def test_chair_is_only_project_manager(num_speakers):
    roles, probabilities = map_roles(AMI, make_chaired_meeting(num_speakers, chair=2), num_speakers)
    assert np.flatnonzero(roles == PM).tolist() == [2]
    assert probabilities[2] > 0.8
    assert len(set(roles)) == num_speakers or num_speakers > 4


def test_ngrams_alone_recover_generating_mapping():
    rng = np.random.default_rng(1)
    trigram = rng.dirichlet(np.ones(4), size=(4, 4))
    model = replace(
        AMI, ngram=[*AMI.ngram[:2], trigram], ngram_weight=1, talk_weights=0 * AMI.talk_weights
    )
    expected = np.array([2, 0, 3, 1])
    speakers = [0, 1]
    for _ in range(300):
        next_probabilities = trigram[*expected[speakers[-2:]]][expected] * (
            np.arange(4) != speakers[-1]
        )
        speakers.append(rng.choice(4, p=next_probabilities / next_probabilities.sum()))
    roles, probabilities = map_roles(model, FloorTurns(np.array(speakers), np.ones(302, int)), 4)
    assert roles.tolist() == expected.tolist()
    assert probabilities.min() > 0.99


def test_search_for_many_speakers_ends_at_local_maximum():
    model = replace(AMI, talk_weights=0 * AMI.talk_weights)
    turns = make_chaired_meeting(9, chair=4)
    actual, _ = map_roles(model, turns, 9)
    assert np.flatnonzero(actual == PM).tolist() == [4]
    for speaker in range(9):
        neighbors = mapping.list_neighbor_mappings(
            actual, speaker, mapping.find_exclusive_roles(model, 9)
        )
        assert (
            mapping.compute_sequence_log_likelihoods(model, turns.speakers, neighbors).argmax()
            == actual[speaker]
        )


def test_no_turns_give_uniform_probabilities():
    _, probabilities = map_roles(AMI, FloorTurns(np.zeros(0, int), np.zeros(0, int)), 4)
    assert probabilities == pytest.approx(0.25)


@pytest.mark.parametrize("roles", [[0, 1], [0, 1, 2, 3], [0, 0, 0, 1, 2, 3, 3]])
def test_next_speaker_probabilities_sum_to_one(roles):
    roles = np.array(roles)
    next_probabilities = np.exp(compute_change_log_probabilities(AMI, roles))[
        np.ix_(roles, roles, roles)
    ]
    assert (next_probabilities * ~np.eye(len(roles), dtype=bool)).sum(axis=-1) == pytest.approx(1)
