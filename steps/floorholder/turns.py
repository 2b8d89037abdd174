"""Speaker turns, and their conversion to and from frames."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Bools, Ints, find_runs

NO_SPEAKER = -1
MAX_PAUSE_FRAMES = round(0.3 * FRAME_RATE)
"""The longest pause through which a speaker holds the floor."""
CORRECTED_CONFIDENCE = 1.0
"""The confidence of a turn from the user's corrections. Estimated confidences are below it."""


class Turn(NamedTuple):
    """One speaker's segment, in seconds. Turns of different speakers may overlap."""

    start: float
    end: float
    speaker: str
    confidence: float | None = None


def is_corrected(turn: Turn) -> bool:
    """Whether the turn comes from the user's corrections."""
    return turn.confidence == CORRECTED_CONFIDENCE


def speakers_of(turns: Iterable[Turn]) -> list[str]:
    """The speakers in order of first appearance."""
    return list(dict.fromkeys(turn.speaker for turn in sorted(turns, key=lambda t: t.start)))


def get_frame_slice(turn: Turn) -> slice:
    """The frames whose centers lie inside a turn."""
    return slice(round(turn.start * FRAME_RATE), round(turn.end * FRAME_RATE))


def compute_frame_mask(turns: Iterable[Turn], num_frames: int) -> Bools:
    """Which frames lie in any of the turns, [T]."""
    frames = np.zeros(num_frames, bool)
    for turn in turns:
        frames[get_frame_slice(turn)] = True
    return frames


def turns_to_activity(turns: Iterable[Turn], speakers: Sequence[str], num_frames: int) -> Bools:
    """The activity matrix [T, P], with columns in the order of `speakers`."""
    column = {speaker: index for index, speaker in enumerate(speakers)}
    activity = np.zeros((num_frames, len(speakers)), dtype=bool)
    for turn in turns:
        activity[get_frame_slice(turn), column[turn.speaker]] = True
    return activity


def activity_to_turns(activity: Bools, speakers: Sequence[str] | None = None) -> list[Turn]:
    """The turns of `activity` [T, P], sorted by time. `speakers` defaults to the column indices."""
    speakers = speakers or [str(column) for column in range(activity.shape[1])]
    return sorted(
        Turn(start / FRAME_RATE, end / FRAME_RATE, speaker)
        for column, speaker in enumerate(speakers)
        for start, end in find_runs(activity[:, column]).tolist()
    )


def bridge_pauses(turns: Iterable[Turn], max_pause: float) -> list[Turn]:
    """Join each speaker's turns across pauses of at most `max_pause` seconds.

    A joined turn's confidence is the mean of its parts, weighted by their length.
    """
    groups: list[list[Turn]] = []
    last_groups: dict[str, tuple[list[Turn], float]] = {}
    for turn in sorted(turns, key=lambda t: t[:3]):
        group, end = last_groups.get(turn.speaker, ([], -np.inf))
        if turn.start - end > max_pause + 1e-9:
            group = []
            groups.append(group)
        group.append(turn)
        last_groups[turn.speaker] = group, max(end, turn.end)
    return [_merge_turns(group) for group in groups]


def _merge_turns(parts: list[Turn]) -> Turn:
    if len(parts) == 1:
        return parts[0]
    pairs = [(t.confidence, t.end - t.start) for t in parts if t.confidence is not None]
    seconds = sum(length for _, length in pairs)
    confidence = sum(value * length for value, length in pairs) / seconds if seconds else None
    return Turn(parts[0].start, max(t.end for t in parts), parts[0].speaker, confidence)


def find_floor_holder(activity: Bools, *, through_pauses: bool = False) -> Ints:
    """The active speaker with the earliest onset, or NO_SPEAKER: [T, P] -> [T].

    A pause of up to MAX_PAUSE_FRAMES is no new onset. With `through_pauses` it counts as speech.
    """
    runs = []
    for speaker in range(activity.shape[1]):
        onset, last_end = 0, -np.inf
        for start, end in find_runs(np.ascontiguousarray(activity[:, speaker])).tolist():
            if start - last_end > MAX_PAUSE_FRAMES:
                onset = start
            elif through_pauses:
                start = last_end
            runs.append((onset, speaker, start, end))
            last_end = end
    holder = np.full(len(activity), NO_SPEAKER)
    for _, speaker, start, end in sorted(runs, reverse=True):
        holder[start:end] = speaker
    return holder
