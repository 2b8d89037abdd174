import random
from dataclasses import astuple

import numpy as np
import pytest

from floorholder.scoring.breakdown import break_down_errors
from floorholder.scoring.der import Errors, map_speakers, score_recording, total
from floorholder.turns import Turn


def get_seconds(errors: Errors) -> tuple[float, ...]:
    """Scored, missed, false alarm and confusion."""
    return astuple(errors)[:4]


def make_random_turns(generator: random.Random, speakers: str) -> list[Turn]:
    starts = [generator.randrange(600) / 10 for _ in range(generator.randrange(25))]
    return [Turn(s, s + generator.randrange(100) / 10, generator.choice(speakers)) for s in starts]


def test_errors_are_attributed_to_their_speakers_and_bins() -> None:
    reference = [Turn(0, 5, "A"), Turn(5.2, 10, "A"), Turn(9, 12, "B"), Turn(13, 13.5, "C")]
    hypothesis = [Turn(0, 10, "x"), Turn(10, 12, "y"), Turn(13, 15, "x")]
    breakdown = break_down_errors(reference, hypothesis)
    assert breakdown.mapping == {"A": "x", "B": "y"}
    expected = [[9.8, 0, 0], [0, 2, 1], [0.5, 0, 0], [1.7, 0, 0]]
    np.testing.assert_allclose(breakdown.matrix, expected)
    expected = [[0, 0, 1.7, 0], [11.3, 0, 0, 0.5], [2, 1, 0, 0], [0] * 4]
    np.testing.assert_allclose([*map(get_seconds, breakdown.by_overlap)], expected)
    by_length = np.zeros((7, 4))
    by_length[[0, 1, 4, 6]] = [[0, 0, 1.7, 0], [0.5, 0, 0, 0.5], [3, 1, 0, 0], [9.8, 0, 0, 0]]
    np.testing.assert_allclose([*map(get_seconds, breakdown.by_turn_length)], by_length)


def test_simultaneous_wrong_speakers_share_the_errors() -> None:
    reference = [Turn(0, 9, "A"), Turn(10, 12, "B"), Turn(10, 12, "C")]
    matrix = break_down_errors(reference, [Turn(0, 9, "x"), Turn(10, 12, "x")]).matrix
    np.testing.assert_allclose(matrix, [[9, 0], [1, 1], [1, 1], [0, 0]])


@pytest.mark.parametrize("skip_overlap", [False, True])
@pytest.mark.parametrize("collar", [0, 0.25])
@pytest.mark.parametrize("uem", [None, [], [(3, 20), (31.5, 55)]])
def test_every_breakdown_sums_to_the_der(
    uem: list[tuple[float, float]] | None, collar: float, skip_overlap: bool
) -> None:
    generator = random.Random(0)
    pairs = [[make_random_turns(generator, s) for s in ("ABCD", "vwxyz")] for _ in range(40)]
    for reference, hypothesis in [*pairs, ([], []), ([], pairs[0][1]), (pairs[0][0], [])]:
        arguments = (reference, hypothesis, uem, collar, skip_overlap)
        breakdown = break_down_errors(*arguments)
        expected = pytest.approx(get_seconds(score_recording(*arguments)), abs=1e-9)
        assert get_seconds(total(breakdown.by_overlap)) == expected
        assert get_seconds(total(breakdown.by_turn_length)) == expected
        assert breakdown.by_turn_length[0].scored == 0

        mapping, matrix = map_speakers(reference, hypothesis, uem), breakdown.matrix
        assert breakdown.mapping == {ref: hyp for hyp, ref in mapping.items()}
        rows = [*map(breakdown.reference_speakers.index, mapping.values())]
        columns = [*map(breakdown.hypothesis_speakers.index, mapping)]
        confusion = matrix[:-1, :-1].sum() - matrix[rows, columns].sum()
        assert (matrix[:-1].sum(), matrix[:, -1].sum(), matrix[-1].sum(), confusion) == expected
