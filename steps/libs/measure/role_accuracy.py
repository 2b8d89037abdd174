"""Role accuracy on reference turns or on a diarizer's output, with optional cross-validation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from floorholder.common.arrays import FRAME_RATE
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.roles.assignment import assign_roles
from floorholder.roles.model import RoleModel
from floorholder.turns import Turn, get_frame_slice, speakers_of, turns_to_activity
from libs.training.role_model import Conversation, train_role_model


class SpeakerOutcome(NamedTuple):
    recording: str
    subset: str
    """How the recording's speaker count compares with the reference's."""
    is_correct: bool
    probability: float
    seconds: float


def train_fold_models(
    model: RoleModel, examples: Mapping[str, Conversation], fold_count: int
) -> dict[str, RoleModel]:
    """Return for each recording a model of the same kind as `model`, trained without its fold."""
    models: dict[str, RoleModel] = {}
    for fold in range(fold_count):
        test_names = list(examples)[fold::fold_count]
        training = [example for name, example in examples.items() if name not in test_names]
        settings = model.roles, model.scale, model.penalty, len(model.ngram)
        fold_model = train_role_model(training, *settings, whole_calls=model.chair is None)
        models |= dict.fromkeys(test_names, fold_model)
    return models


def build_reference_speakers(turns: Sequence[Turn]) -> Speakers:
    frame_count = max(get_frame_slice(turn).stop for turn in turns)
    activity = turns_to_activity(turns, speakers_of(turns), frame_count).astype(np.float32)
    empty = np.zeros((0, 0), np.float32)
    return Speakers(activity, activity, activity, empty, empty)


def score_roles(
    recording: str,
    speakers: Speakers,
    model: RoleModel,
    reference: Sequence[Turn],
    reference_roles: Mapping[str, str],
) -> list[SpeakerOutcome]:
    """A speaker's true role is the one whose reference speech it overlaps most, if any."""
    speakers = speakers.drop_inactive_speakers()
    role_turns = [turn._replace(speaker=reference_roles[turn.speaker]) for turn in reference]
    roles = speakers_of(role_turns)
    overlaps = speakers.activity.T @ turns_to_activity(role_turns, roles, len(speakers.activity))
    difference = len(overlaps) - len(speakers_of(reference))
    subset = ("too few speakers", "correct count", "too many speakers")[np.sign(difference) + 1]
    durations = (speakers.activity.sum(axis=0) / FRAME_RATE).tolist()
    rows = zip(assign_roles(speakers, model), overlaps, durations, strict=True)
    return [
        SpeakerOutcome(
            recording,
            subset,
            overlap.any() and role == roles[overlap.argmax()],
            probability,
            seconds,
        )
        for (role, probability), overlap, seconds in rows
    ]


def build_accuracy_table(outcomes: Iterable[SpeakerOutcome]) -> pd.DataFrame:
    """Percentages of speakers, of their speech time, and of recordings with no wrong role."""
    frame = pd.DataFrame(outcomes)
    groups = dict(list(frame.groupby("subset"))) if frame["subset"].nunique() > 1 else {}
    return pd.DataFrame(
        {
            "subset": subset,
            "recordings": rows["recording"].nunique(),
            "speakers": len(rows),
            "speakers_correct": 100 * rows["is_correct"].mean(),
            "mean_probability": 100 * rows["probability"].mean(),
            "time_correct": 100 * np.average(rows["is_correct"], weights=rows["seconds"]),
            "recordings_correct": 100 * rows.groupby("recording")["is_correct"].all().mean(),
        }
        for subset, rows in (groups | {"all": frame}).items()
    )
