"""The errors of DER, broken down by speaker, by overlap and by turn length.

Each breakdown sums to `der.score_recording`. Where several speakers are wrong at once, DER does
not say who is missed and who is confused with whom, so they share the errors equally.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from floorholder.common.arrays import FRAME_RATE, Floats, Ints
from floorholder.scoring.der import Errors, Regions, match_speakers
from floorholder.scoring.timeline import TICKS_PER_SECOND, Timeline, cut_timeline, to_ticks
from floorholder.turns import MAX_PAUSE_FRAMES, Turn, bridge_pauses

TURN_LENGTH_BOUNDS = (0.5, 1, 2, 4, 8)
"""Seconds. Each is the inclusive upper bound of a bin; the last bin has none."""
MAX_OVERLAP = 3
"""The last bin by overlap is for this many reference speakers or more."""


@dataclass(frozen=True)
class Breakdown:
    """Scored speaker-seconds of one recording, with R reference and H hypothesis speakers."""

    reference_speakers: list[str]
    hypothesis_speakers: list[str]
    mapping: dict[str, str]
    """Reference speaker -> hypothesis speaker, as DER pairs them."""
    matrix: Floats
    """[R + 1, H + 1]. The last row is false alarm, and the last column is missed speech.

    A cell of `mapping` is correct; any other is confusion.
    """
    by_overlap: list[Errors]
    """Indexed by the number of simultaneous reference speakers, from 0 to MAX_OVERLAP."""
    by_turn_length: list[Errors]
    """Time outside every reference turn, and then the bins of TURN_LENGTH_BOUNDS."""


def break_down_errors(
    reference: Sequence[Turn],
    hypothesis: Sequence[Turn],
    uem: Regions | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
) -> Breakdown:
    """The parameters are those of `der.score_recording`."""
    timeline = cut_timeline(reference, hypothesis, uem, collar, skip_overlap)
    ref, hyp = timeline.reference, timeline.hypothesis
    seconds = timeline.count_ticks(timeline.scored) / TICKS_PER_SECOND
    rows, columns = match_speakers(timeline)
    is_mapped = np.zeros((len(ref.speakers), len(hyp.speakers)), bool)
    is_mapped[rows, columns] = True
    mapping = csr_array(is_mapped)
    ref_errors = ref.activity > hyp.activity @ mapping.T  # active, and its partner is not
    hyp_errors = hyp.activity > ref.activity @ mapping

    # Per interval, the seconds of each pair of wrong speakers, and what is left of each speaker.
    ref_count, hyp_count = ref_errors.sum(axis=1), hyp_errors.sum(axis=1)
    pair_seconds = seconds / np.maximum(ref_count, hyp_count).clip(min=1)
    missed = pair_seconds * (ref_count - hyp_count).clip(min=0)
    false_alarm = pair_seconds * (hyp_count - ref_count).clip(min=0)

    matrix = np.zeros((len(ref.speakers) + 1, len(hyp.speakers) + 1))
    matrix[:-1, :-1] = ((ref_errors.T * pair_seconds) @ hyp_errors).toarray()
    matrix[rows, columns] = seconds @ (ref.activity[:, rows] * hyp.activity[:, columns])
    matrix[:-1, -1], matrix[-1, :-1] = missed @ ref_errors, false_alarm @ hyp_errors

    # One sample for each active reference speaker of an interval, and one for each silent interval.
    speaker_count = ref.activity.sum(axis=1)
    states = (ref.activity.astype(np.int8) + ref_errors).tocoo()  # 1 if correct, 2 if wrong
    silent = np.flatnonzero(speaker_count == 0)
    interval, is_wrong = np.append(states.row, silent), np.pad(states.data > 1, (0, len(silent)))
    samples = [
        (seconds * (speaker_count > 0))[interval],
        missed[interval] * is_wrong,
        (false_alarm * hyp_count / speaker_count.clip(min=1))[interval],
        (pair_seconds * hyp_count)[interval] * is_wrong,
    ]
    length_bins = np.pad(
        _bin_turn_lengths(timeline, reference, states.row, states.col), (0, len(silent))
    )
    return Breakdown(
        ref.speakers,
        hyp.speakers,
        {ref.speakers[r]: hyp.speakers[c] for r, c in zip(rows, columns, strict=True)},
        matrix,
        _sum_by_bin(samples, speaker_count[interval].clip(max=MAX_OVERLAP), MAX_OVERLAP + 1),
        _sum_by_bin(samples, length_bins, len(TURN_LENGTH_BOUNDS) + 2),
    )


def _bin_turn_lengths(
    timeline: Timeline, reference: Sequence[Turn], intervals: Ints, speakers: Ints
) -> Ints:
    """The index in `by_turn_length` of the turn of each of `speakers` [N] in `intervals` [N]."""
    edges, turns = timeline.edges, bridge_pauses(reference, MAX_PAUSE_FRAMES / FRAME_RATE)
    column_of = {speaker: index for index, speaker in enumerate(timeline.reference.speakers)}
    starts, ends = to_ticks([turn[:2] for turn in turns]).T
    bins = 1 + np.searchsorted(TURN_LENGTH_BOUNDS, (ends - starts) / TICKS_PER_SECOND)
    # One speaker's turns are disjoint, so an interval's turn is the last that starts by then.
    columns = np.array([column_of[turn.speaker] for turn in turns], int)
    keys = columns * len(edges) + np.searchsorted(edges, starts)
    order = np.argsort(keys)
    positions = np.searchsorted(keys[order], speakers.astype(int) * len(edges) + intervals, "right")
    return np.asarray(bins[order[positions - 1]])


def _sum_by_bin(samples: Sequence[Floats], bins: Ints, bin_count: int) -> list[Errors]:
    """`samples` holds the scored, missed, false-alarm and confused seconds."""
    sums = np.column_stack([np.bincount(bins, seconds, bin_count) for seconds in samples])
    return [Errors(*row) for row in sums.astype(float).tolist()]
