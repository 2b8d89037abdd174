"""Measures of turn-taking. docs/topics/exports.md defines each of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from floorholder.turns import Turn, bridge_pauses

MIN_PAUSE = 0.2
MAX_PAUSE = 3.0
INTERRUPTION_OVERLAP = 0.5


class TurnTaking(NamedTuple):
    """One speaker in one recording. Times are in seconds; the mean of nothing is None."""

    talk_time: float
    talk_share: float
    turns: int
    mean_turn: float | None
    pauses: int
    mean_pause: float | None
    overlap_time: float
    backchannels: int
    interruptions: int
    interrupted: int
    mean_gap: float | None
    follows: dict[str, int]


def measure_turn_taking(turns: Sequence[Turn], speakers: Iterable[str]) -> dict[str, TurnTaking]:
    """The measures of each of `speakers`."""
    speech = bridge_pauses(turns, 0.0)
    total = sum(turn.end - turn.start for turn in speech)
    overlap = _compute_overlap_times(speech)
    floor, backchannels = _find_floor_turns(bridge_pauses(speech, MIN_PAUSE))
    changes = [(a[-1], b[0]) for a, b in pairwise(floor) if a[0].speaker != b[0].speaker]
    interruptions = [
        (a, b) for a, b in changes if round(a.end - b.start, 3) >= INTERRUPTION_OVERLAP
    ]
    measures = {}
    for speaker in speakers:
        talk_time = sum(turn.end - turn.start for turn in speech if turn.speaker == speaker)
        floor_turns = [spans for spans in floor if spans[0].speaker == speaker]
        pauses = [b.start - a.end for spans in floor_turns for a, b in pairwise(spans)]
        takeovers = [(a, b) for a, b in changes if b.speaker == speaker]
        measures[speaker] = TurnTaking(
            talk_time=round(talk_time, 3),
            talk_share=round(talk_time / total, 4) if total else 0.0,
            turns=len(floor_turns),
            mean_turn=_compute_mean([spans[-1].end - spans[0].start for spans in floor_turns]),
            pauses=len(pauses),
            mean_pause=_compute_mean(pauses),
            overlap_time=round(overlap.get(speaker, 0.0), 3),
            backchannels=backchannels[speaker],
            interruptions=sum(b.speaker == speaker for _, b in interruptions),
            interrupted=sum(a.speaker == speaker for a, _ in interruptions),
            mean_gap=_compute_mean([b.start - a.end for a, b in takeovers]),
            follows=dict(Counter(a.speaker for a, _ in takeovers).most_common()),
        )
    return measures


def _find_floor_turns(spans: list[Turn]) -> tuple[list[list[Turn]], Counter[str]]:
    """The spans of each turn at the floor, and each speaker's count of backchannels."""
    floor: list[list[Turn]] = []
    backchannels: Counter[str] = Counter()
    for span in sorted(spans, key=lambda t: (t.start, -t.end, t.speaker)):
        last = floor[-1][-1] if floor else None
        if last and span.end <= last.end:
            backchannels[span.speaker] += 1
        elif last and last.speaker == span.speaker and span.start - last.end <= MAX_PAUSE:
            floor[-1].append(span)
        else:
            floor.append([span])
    return floor, backchannels


def _compute_overlap_times(speech: list[Turn]) -> dict[str, float]:
    edges = sorted(
        [(t.start, 1, t.speaker) for t in speech] + [(t.end, -1, t.speaker) for t in speech]
    )
    seconds: dict[str, float] = {}
    active_counts: Counter[str] = Counter()
    for (time, step, speaker), (next_time, _, _) in pairwise(edges):
        active_counts[speaker] += step
        if active_counts.total() > 1:
            for name in +active_counts:
                seconds[name] = seconds.get(name, 0.0) + next_time - time
    return seconds


def _compute_mean(values: list[float]) -> float | None:
    return round(sum(values) / len(values), 3) if values else None
