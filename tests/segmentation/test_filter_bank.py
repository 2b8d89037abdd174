import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from floorholder.segmentation.filter_bank import apply_filters, compute_frequency_responses


# One output, the two sides of a block's end, and several batches.
@pytest.mark.parametrize("sample_count", [271, 2580, 2581, 100_000])
def test_filters_match_direct_correlation(sample_count):
    rng = np.random.default_rng(0)
    taps, samples = rng.normal(size=(6, 251)), rng.standard_normal(sample_count, np.float32)
    outputs = taps @ sliding_window_view(samples, 251)[::10].T
    pools = outputs[:, : outputs.shape[1] // 3 * 3].reshape(6, -1, 3)
    actual = apply_filters(samples, compute_frequency_responses(taps))
    np.testing.assert_allclose(actual, [pools.max(axis=2), pools.min(axis=2)], atol=1e-3)
