import numpy as np
import pytest

from floorholder.scoring.bootstrap import bootstrap_ratio_interval


def test_interval_matches_normal_approximation():
    errors = np.random.default_rng(0).normal(10, 2, 400)
    margin = 1.96 * errors.std() / 20
    expected = (errors.mean(), errors.mean() - margin, errors.mean() + margin)
    assert bootstrap_ratio_interval(errors, np.full(400, 100)) == pytest.approx(expected, abs=0.01)


def test_duplicates_within_group_do_not_narrow_interval():
    errors, scored = [1, 5, 2, 9], [10, 20, 10, 30]
    assert bootstrap_ratio_interval(errors * 3, scored * 3, "abcd" * 3) == bootstrap_ratio_interval(
        errors, scored
    )


def test_zero_denominator_gives_nan():
    assert np.isnan(bootstrap_ratio_interval([0, 0], [0, 0])).all()
    assert bootstrap_ratio_interval([0, 1], [0, 4]) == (25, 25, 25)
