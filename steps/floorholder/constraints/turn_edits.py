"""Checked and removed turns, applied to a result's turns to the millisecond."""

from collections.abc import Sequence

import numpy as np

from floorholder.common.arrays import Floats, find_runs
from floorholder.datatypes.spans import subtract_spans
from floorholder.formats.corrections import Corrections
from floorholder.turns import Turn, speakers_of

MIN_REMAINDER_SECONDS = 0.25
"""If a correction leaves less than this of a turn, the remainder is dropped."""


def apply_turn_edits(
    turns: list[Turn], corrections: Corrections, retains_remainders: bool
) -> list[Turn]:
    """`turns` must have the names that `corrections` uses. Oracle speech `retains_remainders`.

    Where m speakers are named and n were found, the n - m most confident others stay. In a removed
    turn no others stay.
    """
    checked, required = list(corrections.turns), [*corrections.turns, *corrections.kept]
    names = speakers_of(turns + required)
    edges = np.unique([time for t in (*turns, *required, *corrections.removed) for time in t[:2]])
    confidences = _rasterize_turns(turns, names, edges)
    is_active, is_required = confidences > 0, _rasterize_turns(required, names, edges) > 0
    removed = [turn._replace(speaker="") for turn in corrections.removed]
    is_removed = _rasterize_turns(removed, [""], edges) > 0
    vacancies = is_active.sum(axis=1, keepdims=True) - is_required.sum(axis=1, keepdims=True)
    ranks = np.argsort(np.argsort(-confidences * ~is_required, axis=1, stable=True), axis=1)
    is_displaced = is_active & ~is_required & (is_removed | (ranks >= vacancies))

    edited = list(checked)
    for name, displaced in zip(names, is_displaced.T, strict=True):
        speaker_turns = dict.fromkeys(turn for turn in turns if turn.speaker == name)
        kept = [turn for turn in corrections.kept if turn.speaker == name]
        checked_spans = [turn[:2] for turn in checked if turn.speaker == name]
        holes = edges[find_runs(np.ascontiguousarray(displaced))].tolist()
        for part in subtract_spans(speaker_turns, [*map(tuple, holes), *checked_spans]):
            if (
                retains_remainders
                or part in speaker_turns
                or part.end - part.start >= MIN_REMAINDER_SECONDS
                or any(turn.start < part.end and part.start < turn.end for turn in kept)
            ):
                edited.append(part)
        edited += subtract_spans(kept, [turn[:2] for turn in speaker_turns] + checked_spans)
    return sorted(edited, key=lambda turn: turn[:3])


def _rasterize_turns(turns: Sequence[Turn], names: list[str], edges: Floats) -> Floats:
    """[intervals between `edges`, names]: 1 + confidence inside a turn, else 0."""
    values = np.zeros((max(len(edges) - 1, 0), len(names)))
    for turn in turns:
        first, stop = np.searchsorted(edges, turn[:2])
        values[first:stop, names.index(turn.speaker)] = 1 + (turn.confidence or 0)
    return values
