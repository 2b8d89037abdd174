"""From a recording's features to the posteriors of 0 to 4 simultaneous speakers."""

import numpy as np

from floorholder.common.arrays import MAX_SIMULTANEOUS, Floats
from floorholder.counting import crf
from floorholder.counting.normalization import normalize_mfcc
from floorholder.counting.posterior_fusion import fuse_count_posteriors
from floorholder.datatypes.stage_outputs import Counts, Features
from floorholder.segmentation.windows import Windows


def compute_cepstral_inputs(features: Features) -> Floats:
    """The paper's inputs to the counter, [T, 39]."""
    return normalize_mfcc(features.mfcc)


def compute_counter_inputs(features: Features) -> Floats:
    """The networks' log-posteriors of 0, 1 and 2 speakers, [T, 3], or else the paper's inputs.

    Not both: MFCC weights trained on simulated rooms classify real room noise as speech.
    """
    if not len(features.segmenter):
        return compute_cepstral_inputs(features)
    counts = Windows(features.segmenter, features.num_samples).compute_count_posteriors()
    inputs: Floats = np.log(fuse_count_posteriors(counts, features.auxiliary_features) + 1e-3)
    return inputs


def count_speakers(features: Features, counter: crf.Crf) -> Counts:
    if not features.num_frames:
        return Counts(np.zeros((0, MAX_SIMULTANEOUS + 1), np.float32))
    return Counts(crf.compute_count_log_marginals(counter, compute_counter_inputs(features)))
