import numpy as np

from floorholder.datatypes.spans import (
    get_covering_frames,
    make_turns_exclusive,
    merge_spans,
    subtract_spans,
)
from floorholder.turns import Turn


def test_merge_spans_joins_adjacent_and_overlapping_spans():
    assert merge_spans([(5, 6), (0, 2), (1, 1.5), (2, 3), (4, 4)]) == [(0, 3), (5, 6)]


def test_subtract_spans_matches_set_difference():
    rng = np.random.default_rng(0)
    for _ in range(200):
        (start, end), *excluded = np.sort(rng.integers(30, size=(4, 2))).tolist()
        remaining = subtract_spans([Turn(start, end, "a", 0.5)], map(tuple, excluded))
        expected = set(range(start, end)).difference(*(range(*span) for span in excluded))
        assert [tick for turn in remaining for tick in range(*turn[:2])] == sorted(expected)
        assert all(turn[2:] == ("a", 0.5) for turn in remaining)


def test_every_span_covers_a_frame():
    assert get_covering_frames(10.12, 10.29, 2000) == slice(1012, 1029)
    assert get_covering_frames(0.123, 0.124, 100) == slice(12, 13)
    assert range(100)[get_covering_frames(1.001, 1.003, 100)] == range(99, 100)


def test_corrected_turn_has_priority_in_exclusive_output():
    turns = make_turns_exclusive(
        [Turn(0, 9, "A", 0.999), Turn(2, 3, "B", 1.0), Turn(5, 6, "B", 0.9)]
    )
    assert [turn[:3] for turn in turns] == [(0, 2, "A"), (2, 3, "B"), (3, 9, "A")]
