"""A turn's confidence: the expected proportion of it in which its speaker is active.

The posterior alone is overconfident, as it takes the speaker count and models as known.
"""

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Floats


def compute_confidence_features(
    activity: Floats, posteriors: Floats, spans: list[tuple[int, slice]]
) -> Floats:
    """[turns, 3]: logit(mean posterior), log(seconds) and the proportion in overlap.

    `activity` and `posteriors` are [T, P], and `spans` has each turn's column and frames.
    """
    speaker_counts = np.einsum("tp->t", activity)
    rows = []
    for column, frames in spans:
        mean_posterior = np.clip(posteriors[frames, column].mean(), 0.01, 0.995)
        odds = mean_posterior / (1 - mean_posterior)
        seconds = (frames.stop - frames.start) / FRAME_RATE
        overlap_proportion = np.mean(speaker_counts[frames] > 1)
        rows.append([np.log(odds), np.log(seconds), overlap_proportion])
    return np.array(rows).reshape(-1, 3)
