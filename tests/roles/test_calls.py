"""Role models of whole calls: the shipped ones, their training and their measurement."""

from dataclasses import replace

import numpy as np
import pytest

from floorholder import shipped
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.roles.assignment import assign_roles
from floorholder.roles.model import RoleModel
from floorholder.roles.model_file import read_role_model
from floorholder.turns import Turn, speakers_of
from libs.measure.role_accuracy import (
    build_accuracy_table,
    build_reference_speakers,
    score_roles,
    train_fold_models,
)
from libs.training.roles import build_conversations, train_roles

BANK_MODEL = read_role_model(shipped.ROLE_MODELS["harper-valley"])
EARNINGS_MODEL = read_role_model(shipped.ROLE_MODELS["earnings21"])
BANK_SCRIPT = [("a", 5), ("c", 7), ("a", 2), ("c", 4), ("a", 4), ("c", 3), ("a", 2), ("c", 1)]


def build_turns(script: list[tuple[str, int]]) -> list[Turn]:
    ends = np.cumsum([seconds for _, seconds in script]).tolist()
    return [Turn(end - n, end, speaker) for (speaker, n), end in zip(script, ends, strict=True)]


def build_speakers(script: list[tuple[str, int]]) -> Speakers:
    return build_reference_speakers(build_turns(script))


def get_roles(speakers: Speakers, model: RoleModel) -> list[str]:
    return [role for role, _ in assign_roles(speakers, model)]


def test_agent_is_found_in_either_column() -> None:
    speakers = build_speakers(BANK_SCRIPT)
    assert get_roles(speakers, BANK_MODEL) == ["AGENT", "CALLER"]
    assert get_roles(speakers.select_speakers(np.array([1, 0])), BANK_MODEL) == ["CALLER", "AGENT"]


@pytest.mark.parametrize(("turn_index", "expected_role"), [(4, "AGENT"), (5, "CALLER")])
def test_spurious_speaker_gets_its_role_from_turn_order(
    turn_index: int, expected_role: str
) -> None:
    script = [("x" if i == turn_index else s, n) for i, (s, n) in enumerate(BANK_SCRIPT)]
    assert get_roles(build_speakers(script), BANK_MODEL) == ["AGENT", "CALLER", expected_role]


@pytest.mark.parametrize(("vector", "role"), [([0.96, 0.28], "AGENT"), ([0.28, 0.96], "CALLER")])
def test_spurious_speaker_gets_the_role_of_the_closest_voice(
    vector: list[float], role: str
) -> None:
    speakers = build_speakers([*BANK_SCRIPT, ("x", 2)])
    speakers = replace(speakers, voiceprints=np.array([[1, 0], [0, 1], vector], np.float32))
    assert get_roles(speakers, BANK_MODEL) == ["AGENT", "CALLER", role]


@pytest.mark.parametrize("analyst_count", [0, 1, 16, 60])
def test_earnings_call_with_any_number_of_analysts(analyst_count: int) -> None:
    script = [("OPERATOR", 30), ("COMPANY 1", 90), ("COMPANY 2", 500), ("COMPANY 3", 400)]
    for index in range(analyst_count):
        analyst = f"ANALYST {index}"
        script += [("OPERATOR", 6), (analyst, 30), ("COMPANY 2", 60), (analyst, 15)]
        script += [("COMPANY 3", 40), (analyst, 2)]
    script += [("OPERATOR", 5), ("COMPANY 1", 20), ("OPERATOR", 8)]
    expected_roles = [name.split()[0] for name in speakers_of(build_turns(script))]
    assert get_roles(build_speakers(script), EARNINGS_MODEL) == expected_roles


def test_whole_calls_training_learns_who_speaks_first() -> None:
    reference = {str(n): build_turns([("a", n), ("c", n)] * 4) for n in range(2, 22)}
    table = {name: {"a": "SELLER", "c": "BUYER"} for name in reference}
    speakers = build_reference_speakers(reference["2"])
    (role, probability), _ = assign_roles(speakers, train_roles(reference, table, whole_calls=True))
    assert role == "SELLER" and probability > 0.9
    assert assign_roles(speakers, train_roles(reference, table))[0][1] == pytest.approx(
        0.5, abs=0.01
    )


def test_cross_validation_holds_out_the_scored_recording() -> None:
    reference = dict.fromkeys("12", build_turns(BANK_SCRIPT))
    table = {"1": {"a": "AGENT", "c": "CALLER"}, "2": {"a": "CALLER", "c": "AGENT"}}
    models = train_fold_models(
        BANK_MODEL, build_conversations(reference, table, BANK_MODEL.roles), 2
    )
    speakers = build_speakers(BANK_SCRIPT)
    assert get_roles(speakers, models["1"]) == ["CALLER", "AGENT"]
    assert get_roles(speakers, models["2"]) == ["AGENT", "CALLER"]


def test_accuracy_counts_a_speaker_outside_the_reference_as_wrong() -> None:
    speakers, roles = build_speakers([*BANK_SCRIPT, ("x", 2)]), {"a": "AGENT", "c": "CALLER"}
    outcomes = score_roles("call", speakers, BANK_MODEL, build_turns(BANK_SCRIPT), roles)
    assert {outcome.subset for outcome in outcomes} == {"too many speakers"}
    row = build_accuracy_table(outcomes).iloc[-1]
    assert row.speakers_correct == pytest.approx(100 * 2 / 3)
    assert row.time_correct == pytest.approx(100 * 28 / 30)
    assert row.recordings_correct == 0
