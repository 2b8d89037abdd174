"""One fold of the cross-validation behind the first paper's Table 1."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from floorholder.common.arrays import Floats, Ints
from floorholder.config.settings import Settings
from floorholder.counting import crf
from floorholder.counting.forward_backward import CLASS_COUNT
from libs.papers import hmm_counter
from libs.training.counter import has_segmenter_inputs, train_crf
from libs.training.counter_labels import LabeledSequence, compute_confusion_matrix


def compare_counters(
    training: Sequence[LabeledSequence],
    validation: Sequence[LabeledSequence],
    shares: Sequence[float] | None = None,
    iterations: int = Settings.counter_iterations,
) -> dict[str, Ints]:
    """One fold's confusion matrices: "crf" and "hmm" from MFCCs, "default" from the segmenter."""

    def compute_confusions(decode: Callable[[Floats], Floats]) -> Ints:
        matrix: Ints = np.zeros((CLASS_COUNT, CLASS_COUNT), dtype=np.int64)
        for inputs, counts in validation:
            matrix += compute_confusion_matrix(counts, decode(inputs).argmax(axis=1))
        return matrix

    matrix = compute_confusions(
        partial(crf.compute_count_log_marginals, train_crf(training, shares, iterations))
    )
    if has_segmenter_inputs(training):
        return {"default": matrix}
    return {
        "hmm": compute_confusions(
            partial(hmm_counter.compute_count_log_marginals, hmm_counter.train_hmm(training))
        ),
        "crf": matrix,
    }
