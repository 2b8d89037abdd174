from dataclasses import replace

import numpy as np
import pytest

from floorholder import shipped
from floorholder.common.errors import InputError
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.formats.rttm import read_rttm
from floorholder.formats.tables import read_roles
from floorholder.roles.assignment import (
    assign_roles,
    count_changed_seconds,
    realign_roles,
    use_posteriors_as_scores,
)
from floorholder.roles.mapping import map_roles
from floorholder.roles.model_file import read_role_model
from floorholder.roles.ngram import compute_perplexity
from floorholder.turns import Turn, speakers_of, turns_to_activity
from libs.training.roles import build_conversations, train_roles, tune_roles

AMI = replace(read_role_model(shipped.ROLES), scale=1.0, penalty=2.0)
ROLES = ["PM", "ME", "UI", "ID"]


def make_speakers(turns, names):
    """Output of stage 4 whose scores agree with its turns."""
    frames = round(100 * max(turn.end for turn in turns))
    activity = turns_to_activity(turns, names, frames).astype(np.float32)
    return Speakers(activity, 0.9 * activity, activity.copy(), np.zeros((0, 0)), np.zeros((0, 1)))


def make_ambiguous_reply():
    """UI and ME talk in turn. A short reply scores slightly higher for ID than for ME."""
    order = ["ID", "PM", "UI", "ME", "UI", "ID", "UI", "ME"]
    turns = [Turn(3 * n, 3 * n + (0.5 if n == 5 else 2.5), role) for n, role in enumerate(order)]
    speakers = make_speakers(turns, ROLES)
    speakers.scores[1500:1550, ROLES.index("ME")] = 0.995
    return speakers, [turn._replace(speaker="ME") if turn.start == 15 else turn for turn in turns]


def test_trigram_decides_ambiguous_short_turn():
    before, reference = make_ambiguous_reply()
    after = realign_roles(before, AMI, ROLES)
    assert np.array_equal(after.activity, make_speakers(reference, ROLES).activity)
    assert count_changed_seconds(before, after) == 0.5
    assert after.posteriors[1520].tolist() == pytest.approx([0, 0.45, 0, 0.45])
    assert realign_roles(before, replace(AMI, scale=0.0), ROLES) is before


def test_prior_changes_only_turn_with_close_posteriors():
    speakers, _ = make_ambiguous_reply()
    realigned = realign_roles(use_posteriors_as_scores(speakers), AMI, ROLES)
    assert count_changed_seconds(speakers, realigned) == 0
    speakers.posteriors[1500:1550] = [0, 0.499, 0, 0.501]
    realigned = realign_roles(use_posteriors_as_scores(speakers), AMI, ROLES)
    assert count_changed_seconds(speakers, realigned) == 0.5


@pytest.mark.parametrize("num_speakers", [2, 4, 7, 64])
@pytest.mark.parametrize("penalty", [0.0, 1000.0])
def test_realignment_keeps_frame_counts_and_all_speakers(num_speakers, penalty):
    rng = np.random.default_rng(num_speakers)
    starts, lengths = rng.uniform(0, 100, 128), rng.uniform(0.05, 2, 128)
    turns = [Turn(starts[n], starts[n] + lengths[n], str(n % num_speakers)) for n in range(128)]
    before = make_speakers(turns, speakers_of(turns))
    before.scores[:] = rng.normal(size=before.scores.shape)
    before.scores[:, 0] -= 10
    after = realign_roles(before, replace(AMI, penalty=penalty))
    assert np.array_equal(after.activity.sum(axis=1), before.activity.sum(axis=1))
    assert (after.activity > before.activity).sum(axis=1).max() == 1
    assert after.activity.any(axis=0).all()


@pytest.mark.parametrize("shape", [(0, 0), (100, 0), (100, 1), (100, 3)])
def test_silence_is_returned_unchanged(shape):
    silent = Speakers(*[np.zeros(shape, np.float32)] * 5)
    assert realign_roles(silent, AMI) is silent
    assert len(assign_roles(silent, AMI)) == shape[1]


def test_tune_roles_finds_weights_that_correct_error():
    speakers, reference = make_ambiguous_reply()
    speakers.posteriors[1500:1550] = [0, 0.499, 0, 0.501]
    tuned, grid = tune_roles(replace(AMI, scale=0.0), [(speakers, reference, None)])
    assert grid[0, 2].confusion == pytest.approx(0.5)
    assert grid[tuned.scale, tuned.penalty].confusion == 0


def make_talk_show(rng, num_guests):
    """A host asks short questions, and the guests answer at length."""
    turns, time = [], 0.0
    for n in range(12 * num_guests):
        length = rng.uniform(4, 9) if n % 2 else rng.uniform(1, 3)
        turns.append(Turn(time, time + length, f"g{n // 2 % num_guests}" if n % 2 else "h"))
        time += length + 0.5
    return turns


@pytest.mark.parametrize("num_guests", [1, 3, 12])
def test_custom_roles_are_learned(num_guests):
    rng = np.random.default_rng(0)
    reference = {f"show{n}": make_talk_show(rng, 1 + n % 3) for n in range(9)}
    speaker_roles = {"h": "HOST", "g0": "GUEST", "g1": "GUEST", "g2": "GUEST"}
    model = train_roles(reference, dict.fromkeys(reference, speaker_roles))
    turns = make_talk_show(rng, num_guests)
    assigned = assign_roles(make_speakers(turns, speakers_of(turns)[::-1]), model)
    assert [role for role, _ in assigned] == ["GUEST"] * num_guests + ["HOST"]
    assert assigned[-1][1] > 0.8


def test_train_roles_error_names_missing_role():
    reference = {"show": make_talk_show(np.random.default_rng(0), 1)}
    with pytest.raises(InputError, match="no role for g0 in show"):
        train_roles(reference, {"show": {"h": "HOST"}})
    with pytest.raises(InputError, match="gives 0 roles"):
        train_roles(reference, {"other": {"h": "HOST"}})


def test_shipped_model_perplexity_and_accuracy_on_ami(shared):
    ami = shared / "data" / "ami"
    table = read_roles(ami / "roles.tsv")
    dev, test = (
        list(build_conversations(read_rttm(ami / name), table, AMI.roles).values())
        for name in ("dev.rttm", "test.rttm")
    )
    sequences = [conversation.role_sequence for conversation in test]
    perplexities = [compute_perplexity(AMI.ngram[:order], sequences) for order in (1, 2, 3)]
    assert perplexities == pytest.approx([4.0, 2.9, 2.7], abs=0.15)
    manager = AMI.roles.index("PM")
    is_correct = [
        reference[map_roles(AMI, turns, 4)[0] == manager] == manager
        for turns, reference in dev + test
    ]
    assert len(is_correct) == 24
    assert np.sum(is_correct) >= 20
