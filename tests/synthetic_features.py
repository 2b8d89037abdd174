"""Synthetic features and counts, with a known reference and known segmenter errors."""

import numpy as np

from floorholder.common.arrays import normalize_l2
from floorholder.datatypes.stage_outputs import Counts, Features
from ideal_segmenter import make_activity, make_ideal_rows


def make_conversation(speaker_count, seconds, seed=0):
    rng, turns, time = np.random.default_rng(seed), [], 0.5
    while time < seconds - 6:
        length = rng.uniform(2, 5)
        turns.append((time, time + length, len(turns) % speaker_count))
        time += length + rng.uniform(0.2, 0.6)
    return make_activity(turns, seconds)


def make_evidence(activity, segmenter_activity=None, voices=None):
    """`segmenter_activity` replaces `activity` in the segmenter's output only."""
    rng = np.random.default_rng(1)
    if voices is None:
        voices = normalize_l2(rng.normal(size=(activity.shape[1], 64)))
    embeddings = activity[4::8] @ voices + rng.normal(0, 0.4, (len(activity) // 8, 64))
    features = Features(
        num_samples=len(activity) * 160,
        mfcc=np.zeros((len(activity), 0), np.float32),
        cepstra=rng.standard_normal((len(activity), 20), np.float32),
        segmenter=make_ideal_rows(activity if segmenter_activity is None else segmenter_activity),
        embeddings=embeddings.astype(np.float32),
        levels=np.zeros((0, 1), np.float32),
    )
    return features, Counts(np.log(np.eye(5, dtype=np.float32)[activity.sum(axis=1)] + 1e-3))
