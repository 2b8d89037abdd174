import numpy as np
import pytest

from floorholder.segmentation.windows import (
    CHUNK_SAMPLES,
    WINDOW_FRAMES,
    WINDOW_SAMPLES,
    Windows,
    window_starts,
)
from ideal_segmenter import make_activity, make_ideal_windows


@pytest.mark.parametrize(
    "num_samples", [80, 159_999, 160_000, 160_001, 160_270, 242_080, 3_999_999]
)
def test_window_weights_sum_to_one_in_every_frame(num_samples):
    rows = len(window_starts(num_samples)) * WINDOW_FRAMES
    windows = Windows(np.full((rows, 7), -np.log(7), np.float32), num_samples)
    expected = np.tile([1 / 7, 3 / 7, 3 / 7], ((num_samples + 80) // 160, 1))
    np.testing.assert_allclose(windows.compute_count_posteriors(), expected, atol=1e-5)


def test_count_posteriors_align_with_activity():
    activity = make_activity([(1, 9, 0), (8, 14, 1), (20, 26, 0)], 27)
    error_frames = np.flatnonzero(
        make_ideal_windows(activity).compute_count_posteriors().argmax(axis=1)
        != activity.sum(axis=1)
    )
    assert set(error_frames) <= {
        edge + lag for edge in (100, 800, 900, 1400, 2000, 2600) for lag in (-1, 0)
    }


def test_window_starts_become_sparse_and_align_with_chunks():
    starts = window_starts(9 * CHUNK_SAMPLES)
    assert np.bincount(starts // CHUNK_SAMPLES)[:8].tolist() == [8] * 3 + [5] * 5
    assert {*range(0, 9 * CHUNK_SAMPLES, CHUNK_SAMPLES)} <= {*starts}
    assert 0 < np.diff(starts).min() <= np.diff(starts).max() < 0.83 * WINDOW_SAMPLES
    # Appending audio moves no earlier window.
    for length in range(3 * CHUNK_SAMPLES, 5 * CHUNK_SAMPLES, 50_001):
        assert {*window_starts(length)[:-1]} <= {*starts}
