"""A recording cut at every boundary, so that activity is constant in each interval.

Times are whole microseconds: adjacent turns share a boundary, and sums are exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints
from floorholder.datatypes.spans import Span
from floorholder.turns import Turn

if TYPE_CHECKING:
    from scipy.sparse import csc_array

TICKS_PER_SECOND = 1_000_000
"""Units of time in a second."""


class SpeakerActivity(NamedTuple):
    """The reference or the hypothesis."""

    speakers: list[str]
    activity: csc_array
    """[intervals, P] booleans. It is sparse, as an RTTM may have a thousand speakers."""


@dataclass(frozen=True)
class Timeline:
    edges: Ints
    """[intervals + 1] in ticks."""
    reference: SpeakerActivity
    hypothesis: SpeakerActivity
    in_region: Bools
    """[intervals] inside the UEM."""
    scored: Bools
    """[intervals] inside the UEM, and neither in a collar nor in overlap that is left out."""

    def count_ticks(self, is_selected: Bools) -> Floats:
        """Each interval's length where `is_selected`, else zero: [intervals] -> [intervals]."""
        return np.where(is_selected, np.diff(self.edges), 0.0)


def cut_timeline(
    reference: Sequence[Turn],
    hypothesis: Sequence[Turn],
    uem: Sequence[Span] | None,
    collar: float,
    skip_overlap: bool,
) -> Timeline:
    """As in md-eval, both ends of every reference turn have `collar` seconds on each side."""
    reference_spans = to_ticks([turn[:2] for turn in reference])
    hypothesis_spans = to_ticks([turn[:2] for turn in hypothesis])
    regions = to_ticks(uem or [])
    collars = reference_spans.reshape(-1, 1) + to_ticks([(-collar, collar)])
    edges = np.unique(
        np.concatenate([[(0, 0)], reference_spans, hypothesis_spans, regions, collars])
    )

    in_region = (
        np.ones(len(edges) - 1, bool) if uem is None else _count_coverage(edges, regions) > 0
    )
    scored = in_region & (_count_coverage(edges, collars) == 0)
    if skip_overlap:
        scored &= _count_coverage(edges, reference_spans) < 2
    return Timeline(
        edges,
        _build_activity(edges, reference_spans, reference),
        _build_activity(edges, hypothesis_spans, hypothesis),
        in_region,
        scored,
    )


def to_ticks(spans: Sequence[Span]) -> Ints:
    return np.asarray(np.rint(np.array(spans, float).reshape(-1, 2) * TICKS_PER_SECOND), np.int64)


def _build_activity(edges: Ints, spans: Ints, turns: Sequence[Turn]) -> SpeakerActivity:
    from scipy.sparse import csc_array

    speakers = sorted({turn.speaker for turn in turns})
    column_of = {speaker: index for index, speaker in enumerate(speakers)}
    offsets = len(edges) * np.array([column_of[turn.speaker] for turn in turns], int)
    # Ranges of flat indices, less any part that an earlier turn of the same speaker covers.
    ranges = np.searchsorted(edges, spans) + offsets[:, None]
    starts, ends = ranges[ranges[:, 0].argsort()].T
    starts[1:] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
    lengths = (ends - starts).clip(min=0)
    indices = np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)
    columns, rows = np.divmod(indices, len(edges))
    shape = len(edges) - 1, len(speakers)
    return SpeakerActivity(speakers, csc_array((np.ones(len(rows), bool), (rows, columns)), shape))


def _count_coverage(edges: Ints, spans: Ints) -> Ints:
    """How many of the spans [n, 2] lie over each interval: [intervals]."""
    starts, ends = (np.bincount(i, minlength=len(edges)) for i in np.searchsorted(edges, spans).T)
    return np.cumsum(starts - ends)[:-1]
