"""Turns as the second paper defines them: short pauses bridged, overlap to the floor holder."""

from typing import NamedTuple

import numpy as np

from floorholder.common.arrays import Bools, Ints
from floorholder.turns import NO_SPEAKER, find_floor_holder


class FloorTurns(NamedTuple):
    """A conversation as one speaker at a time."""

    speakers: Ints
    """[N] each turn's floor holder."""
    frames: Ints
    """[N] each turn's length."""


def extract_floor_turns(activity: Bools, *, merge: bool = True) -> FloorTurns:
    """The turns of [T, P]. With `merge`, a speaker's consecutive turns are one."""
    holder = find_floor_holder(activity, through_pauses=True)
    if merge:
        holder = holder[holder != NO_SPEAKER]
    starts = np.flatnonzero(np.diff(holder, prepend=NO_SPEAKER))
    frames = np.diff(starts, append=len(holder))
    is_speech = holder[starts] != NO_SPEAKER
    return FloorTurns(holder[starts][is_speech], frames[is_speech])
