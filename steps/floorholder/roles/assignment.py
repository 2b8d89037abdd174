"""Stage 5: assign the speakers' roles, and realign the floor holder with the role n-grams."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from floorholder.clustering.ward import cluster_by_ward
from floorholder.common.arrays import FRAME_RATE, Ints
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.roles.floor import extract_floor_turns
from floorholder.roles.mapping import map_roles
from floorholder.roles.model import RoleModel
from floorholder.roles.realignment import realign_floor


def assign_roles(speakers: Speakers, model: RoleModel) -> list[tuple[str, float]]:
    """Each speaker's most likely role, with its probability."""
    if not speakers.activity.shape[1]:
        return []
    activity, groups = speakers.activity > 0, _group_speakers(speakers, model)
    if (group_count := int(groups.max()) + 1) < len(groups):
        activity = activity @ np.eye(group_count, dtype=bool)[groups]
    mapping, probabilities = map_roles(model, extract_floor_turns(activity), group_count)
    names = [model.roles[role] for role in mapping[groups]]
    return list(zip(names, probabilities[groups].clip(max=1).tolist(), strict=True))


def _group_speakers(speakers: Speakers, model: RoleModel) -> Ints:
    """Return a group index for each speaker [P]. The speakers of a group get the same role.

    If the model's calls have one speaker for each role, any further speaker is probably part of
    another, so the closest voiceprints are merged. Otherwise each speaker is its own group.
    """
    speaker_count, role_count = speakers.activity.shape[1], len(model.roles)
    has_fixed_count = model.chair is None and model.single.all()
    if not (has_fixed_count and speaker_count > role_count and speakers.voiceprints.size):
        return np.arange(speaker_count)
    return cluster_by_ward(speakers.voiceprints, speakers.activity.sum(axis=0) + 1, role_count)


def use_posteriors_as_scores(speakers: Speakers) -> Speakers:
    """Replace the scores by log(posterior + 0.001), so that the prior decides only close cases.

    On the emission scores, realignment introduces as many errors as it corrects.
    """
    scores = speakers.posteriors + 1e-3
    return replace(speakers, scores=np.log(scores, out=scores))


def realign_roles(
    speakers: Speakers,
    model: RoleModel,
    known_roles: Sequence[str] | None = None,
) -> Speakers:
    """Realign with each speaker's known role (case 1) or their estimated one (case 2)."""
    active = speakers.activity > 0
    if active.shape[1] < 2 or not active.any():
        return speakers
    roles = known_roles or [role for role, _ in assign_roles(speakers, model)]
    mapping = np.array([model.roles.index(role) for role in roles])
    frames, old, new = realign_floor(active, speakers.scores, model, mapping)
    del active
    if not len(frames):
        return speakers
    activity, posteriors = speakers.activity.copy(), speakers.posteriors.copy()
    activity[frames, old], activity[frames, new] = 0, 1
    # Stage 4 and the prior disagree here, so neither speaker is given the greater confidence.
    mean_posteriors = (posteriors[frames, old] + posteriors[frames, new]) / 2
    posteriors[frames, old] = posteriors[frames, new] = mean_posteriors
    return replace(speakers, activity=activity, posteriors=posteriors)


def count_changed_seconds(before: Speakers, after: Speakers) -> float:
    """The seconds that realignment reassigned."""
    return np.count_nonzero(after.activity > before.activity) / FRAME_RATE
