#!/usr/bin/env python3
"""Fit and print WEIGHTS in counting/posterior_fusion.py, the weights of the auxiliary features.

CORPUS is a labelled directory, such as simulate_conversations.py writes.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import optimize

from floorholder.common.arrays import Floats
from floorholder.common.console import Parser, run_program
from floorholder.config.settings import Settings
from floorholder.counting.posterior_fusion import WEIGHTS, fuse_count_posteriors
from floorholder.segmentation.windows import Windows
from libs.training.corpora import extract_labeled_features
from libs.training.counter_labels import compute_count_labels

MAX_WEIGHT = 0.5
"""Simulations match the network's training data. A larger weight raises the DER on real audio."""


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS", type=Path)
    recordings = []
    for features, turns, _ in extract_labeled_features(parser.parse_args().corpus, Settings()):
        counts = Windows(features.segmenter, features.num_samples).compute_count_posteriors()
        reference = compute_count_labels(turns, features.num_frames).clip(max=2)
        recordings.append((counts, features.auxiliary_features, reference[:, None]))

    def compute_cross_entropy(weights: Floats) -> float:
        likelihoods = [
            np.take_along_axis(
                fuse_count_posteriors(counts, auxiliary_features, weights), reference, axis=1
            )
            for counts, auxiliary_features, reference in recordings
        ]
        return float(-np.log(np.concatenate(likelihoods, dtype=np.float64) + 1e-7).mean())

    bounds = (0, MAX_WEIGHT), (0, None), (0, MAX_WEIGHT)
    best = optimize.minimize(
        compute_cross_entropy, WEIGHTS, method="Powell", bounds=bounds, tol=0.01
    )
    print(best.x.round(2))


if __name__ == "__main__":
    sys.exit(run_program(main))
