"""Stage 5's training: role n-grams from reference turns, and their weight from a dev set."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

from floorholder import shipped
from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_ROLES
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.roles.assignment import assign_roles, realign_roles, use_posteriors_as_scores
from floorholder.roles.model import RoleModel
from floorholder.roles.model_file import read_role_model
from floorholder.roles.ngram import MAX_ORDER
from floorholder.scoring.der import Errors, Regions, score_recording
from floorholder.turns import Turn, activity_to_turns, speakers_of
from libs.training.role_model import Conversation, build_conversation, train_role_model

logger = logging.getLogger(__name__)

Reference = Mapping[str, Sequence[Turn]]
RoleTable = Mapping[str, Mapping[str, str]]
Weights = tuple[float, float]
"""A scale and an insertion penalty."""

GRID: list[Weights] = list(
    product((0.0, 0.5, 1.0, 2.0, 4.0, 8.0), (0.0, 2.0, 4.0, 8.0, 16.0, 32.0))
)


def build_conversations(
    reference: Reference, table: RoleTable, roles: Sequence[str], *, merge: bool = True
) -> dict[str, Conversation]:
    """The recordings that have turns and whose speakers all have one of `roles`."""
    return {
        name: build_conversation(turns, table[name], roles, merge=merge)
        for name, turns in sorted(reference.items())
        if turns and all(table.get(name, {}).get(turn.speaker) in roles for turn in turns)
    }


def train_roles(
    reference: Reference, table: RoleTable, order: int = MAX_ORDER, *, whole_calls: bool = False
) -> RoleModel:
    """Train on the recordings in the roles table. Scale and penalty are the shipped model's."""
    used = {name: turns for name, turns in reference.items() if turns and name in table}
    if len(used) < len(reference):
        logger.warning("%d recordings have no roles and are left out", len(reference) - len(used))
    for name, turns in used.items():
        if missing := [speaker for speaker in speakers_of(turns) if speaker not in table[name]]:
            raise InputError(f"the roles table has no role for {', '.join(missing)} in {name}")
    roles = sorted({table[name][turn.speaker] for name, turns in used.items() for turn in turns})
    if not 2 <= len(roles) <= MAX_ROLES:
        raise InputError(
            f"the roles table gives {len(roles)} roles to the speakers of the reference; "
            f"training needs 2 to {MAX_ROLES}"
        )
    ami = read_role_model(shipped.ROLES)
    examples = list(build_conversations(used, table, roles).values())
    return train_role_model(examples, roles, ami.scale, ami.penalty, order, whole_calls=whole_calls)


def tune_roles(
    model: RoleModel, dev: Iterable[tuple[Speakers, Sequence[Turn], Regions | None]]
) -> tuple[RoleModel, dict[Weights, Errors]]:
    """Grid-search the scale and penalty for the lowest confusion. Also return all the errors.

    `dev` gives stage 4's output, the reference and the scored regions of each recording.
    Of equally good weights, those nearest to the model's own are taken.
    """
    grid = dict.fromkeys([(model.scale, model.penalty), *GRID], Errors())
    for speakers, reference, uem in dev:
        roles = [role for role, _ in assign_roles(speakers, model)]
        rescored = use_posteriors_as_scores(speakers)
        for scale, penalty in grid:
            realigned = realign_roles(rescored, replace(model, scale=scale, penalty=penalty), roles)
            turns = activity_to_turns(realigned.activity > 0)
            grid[scale, penalty] += score_recording(reference, turns, uem)

    def get_sort_key(weights: Weights) -> tuple[float, float]:
        distance = abs(weights[0] - model.scale) + abs(weights[1] - model.penalty)
        return round(grid[weights].confusion, 3), distance

    scale, penalty = min(grid, key=get_sort_key)
    return replace(model, scale=scale, penalty=penalty), grid
