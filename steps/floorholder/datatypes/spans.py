"""Exact arithmetic on time spans, which users give to the millisecond."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from floorholder.common.arrays import FRAME_RATE
from floorholder.turns import Turn, is_corrected

Span = tuple[float, float]


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """The union of `spans`, as sorted spans that neither touch nor overlap."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif start < end:
            merged.append((start, end))
    return merged


def subtract_spans(turns: Iterable[Turn], spans: Iterable[Span]) -> list[Turn]:
    """The parts of `turns` outside `spans`."""
    excluded = merge_spans(spans)
    remaining = []
    for turn in turns:
        start = turn.start
        index = bisect_right(excluded, start, key=lambda span: span[1])
        while index < len(excluded) and excluded[index][0] < turn.end:
            remaining.append(turn._replace(start=start, end=excluded[index][0]))
            start, index = excluded[index][1], index + 1
        remaining.append(turn._replace(start=start))
    return [turn for turn in remaining if turn.start < turn.end]


def get_covering_frames(start: float, end: float, num_frames: int) -> slice:
    """The frames that intersect a span. The last frame also covers the samples after it."""
    frame_milliseconds = 1000 // FRAME_RATE
    first, stop = (
        round(start * 1000) // frame_milliseconds,
        -(-round(end * 1000) // frame_milliseconds),
    )
    return slice(first - (first == num_frames), stop)


def make_turns_exclusive(turns: Sequence[Turn]) -> list[Turn]:
    """Remove overlap: corrected turns have priority, then the turn with the earlier start."""
    corrected = [turn for turn in turns if is_corrected(turn)]
    others = subtract_spans((t for t in turns if not is_corrected(t)), (t[:2] for t in corrected))
    exclusive_turns: list[Turn] = []
    for turn in sorted(corrected + others, key=lambda t: (t.start, -t.end, t.speaker)):
        start = max(turn.start, exclusive_turns[-1].end) if exclusive_turns else turn.start
        if turn.end - start > 0.001:
            exclusive_turns.append(turn._replace(start=start))
    return exclusive_turns
