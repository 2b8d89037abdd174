"""Sources of timelines: excerpts of real meetings, or a random sampler."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Bools
from floorholder.common.errors import InputError
from floorholder.formats.rttm import read_rttm
from floorholder.formats.tables import read_roles
from floorholder.turns import speakers_of, turns_to_activity
from libs.simulation import timelines


class Timeline(NamedTuple):
    activity: Bools  # [T, P]
    roles: Sequence[str | None]  # [P]
    meeting: str | None = None  # the real meeting that it is cut from


class TimelineSource(Protocol):
    def draw_timeline(
        self, rng: np.random.Generator, num_speakers: int, num_frames: int
    ) -> Timeline:
        """Draw a timeline. The caller must check its number of active speakers."""


@dataclass(frozen=True)
class TimelineSampler:
    """Samples conversations or, if `balanced`, timelines with each count from 0 to 4."""

    role_names: Sequence[str] = ()
    balanced: bool = False

    def draw_timeline(
        self, rng: np.random.Generator, num_speakers: int, num_frames: int
    ) -> Timeline:
        if self.balanced:
            activity = timelines.sample_balanced(rng, num_speakers, num_frames)
        else:
            proportions = timelines.sample_talk_proportions(rng, num_speakers)
            activity = timelines.sample_conversation(rng, proportions, num_frames)
        if not self.role_names:
            return Timeline(activity, [None] * num_speakers)
        return Timeline(activity, timelines.assign_roles(self.role_names, num_speakers))


@dataclass(frozen=True)
class ExcerptSampler:
    """Samples excerpts of real timelines, and ignores `num_speakers`."""

    meetings: Sequence[Timeline]

    def draw_timeline(
        self, rng: np.random.Generator, num_speakers: int, num_frames: int
    ) -> Timeline:
        meeting = self.meetings[int(rng.integers(len(self.meetings)))]
        return meeting._replace(activity=timelines.cut_excerpt(rng, meeting.activity, num_frames))


def read_meetings(rttm: Path, roles_table: Path | None, exclude: Sequence[str]) -> list[Timeline]:
    """The meetings whose ids start with none of `exclude`; given a table, those with roles."""
    roles = read_roles(roles_table) if roles_table else {}
    meetings = []
    for name, turns in sorted(read_rttm(rttm).items()):
        if not name.startswith(tuple(exclude)) and (name in roles or not roles_table):
            speakers = speakers_of(turns)
            num_frames = round(max(turn.end for turn in turns) * FRAME_RATE)
            speaker_roles = [roles.get(name, {}).get(speaker) for speaker in speakers]
            meetings.append(
                Timeline(turns_to_activity(turns, speakers, num_frames), speaker_roles, name)
            )
    if not meetings:
        qualifier = f" that is listed in {roles_table}" if roles_table else ""
        raise InputError(f"{rttm}: no meeting{qualifier} is left to take turns from")
    return meetings


def split_meetings(meetings: Sequence[Timeline], num_parts: int) -> list[ExcerptSampler]:
    """`num_parts` sources for each meeting, whose excerpts cannot overlap."""
    return [
        ExcerptSampler([meeting._replace(activity=part)])
        for meeting in meetings
        for part in np.array_split(meeting.activity, num_parts)
    ]
