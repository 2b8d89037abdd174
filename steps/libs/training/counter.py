"""Training the CRF with CRFsuite's L-BFGS."""

from collections.abc import Iterator, Sequence

import numpy as np
import sklearn_crfsuite

from floorholder.common.arrays import FRAME_RATE, Floats
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.counting import crf
from floorholder.counting.forward_backward import CLASS_COUNT
from floorholder.counting.normalization import INPUT_DIMENSIONS
from libs.training.counter_labels import LabeledSequence

_WHITENING_FRAMES = 20
_UNSEEN_CLASS_BIAS = -50.0


def train_crf(
    sequences: Sequence[LabeledSequence],
    shares: Sequence[float] | None = None,
    iterations: int = Settings.counter_iterations,
) -> crf.Crf:
    """Maximise equation 6 over (inputs [T, D], counts [T]), with at most `iterations` steps.

    `shares` is the class balance of section 6.1; see `rebalance_classes`. None keeps the data's.
    """
    sequences = [(inputs, counts) for inputs, counts in sequences if len(counts)]
    if not sequences:
        raise InputError("there are no labelled frames to train the speaker counter on")
    if not all(np.isfinite(inputs).all() for inputs, _ in sequences):
        raise ValueError("the counter's inputs must be finite")
    if shares:
        sequences = rebalance_classes(sequences, shares)
    mean, scale, whitener = _compute_whitening([inputs for inputs, _ in sequences])
    penalty, gain = _choose_regularization(sequences)
    names = [str(column) for column in range(len(mean) + 1)]

    def iterate_features(inputs: Floats) -> Iterator[dict[str, float]]:
        whitened = np.column_stack([(inputs - mean) / scale @ whitener, np.ones(len(inputs))])
        return (dict(zip(names, row.tolist(), strict=True)) for row in gain * whitened)

    trainer = sklearn_crfsuite.CRF(
        algorithm="lbfgs",
        c2=penalty,
        max_iterations=max(iterations, 1),  # To CRFsuite, 0 means no limit.
        num_memories=30,
        min_freq=-1e30,  # Else it drops every feature whose values sum to less than zero.
        all_possible_transitions=True,
    )
    trainer.fit(
        (iterate_features(inputs) for inputs, _ in sequences),
        ([str(count) for count in counts.tolist()] for _, counts in sequences),
    )

    weights, transitions = np.zeros((len(names), CLASS_COUNT)), np.zeros((CLASS_COUNT, CLASS_COUNT))
    for (column, count), weight in trainer.state_features_.items():
        weights[int(column), int(count)] = gain * weight
    for (previous, current), weight in trainer.transition_features_.items():
        transitions[int(previous), int(current)] = weight
    seen = np.isin(np.arange(CLASS_COUNT), [int(count) for count in trainer.classes_])
    bias = np.where(seen, weights[-1], _UNSEEN_CLASS_BIAS)
    return crf.Crf(mean, scale, whitener @ weights[:-1], bias, transitions)


def has_segmenter_inputs(sequences: Sequence[LabeledSequence]) -> bool:
    return bool(sequences[0][0].shape[1] == INPUT_DIMENSIONS["segmenter"])


def _choose_regularization(sequences: Sequence[LabeledSequence]) -> tuple[float, float]:
    """CRFsuite's L2 penalty, and an input gain. The state weights' penalty is penalty / gain^2."""
    if not has_segmenter_inputs(sequences):
        return 30.0, 0.05  # With less, the counter overfits the training rooms and speakers.
    # The segmenter's posteriors are already smooth, and unpenalised transitions would remove short
    # turns. So the transitions' penalty is 0.1 per frame, and the gain makes the states' 100.
    penalty = 0.1 * sum(len(counts) for _, counts in sequences)
    return penalty, penalty**0.5 / 10


def _compute_whitening(recordings: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
    """Mean [D] and scale [D] that standardise the inputs, and a matrix [D, D] that whitens them.

    The model is linear, so whitening folds back into its weights, and only speeds up L-BFGS. A
    count lasts many frames, so the covariance is that of means over _WHITENING_FRAMES frames.
    """
    frames = sum(map(len, recordings))
    mean = np.sum([x.sum(axis=0, dtype=np.float64) for x in recordings], axis=0) / frames
    scale = np.sqrt(np.sum([((x - mean) ** 2).sum(axis=0) for x in recordings], axis=0) / frames)
    scale[scale < 1e-6] = 1
    spans = np.concatenate(
        [
            np.add.reduceat((x - mean) / scale, np.arange(0, len(x), _WHITENING_FRAMES))
            for x in recordings
        ]
    )
    variances, axes = np.linalg.eigh(spans.T @ spans / (len(spans) * _WHITENING_FRAMES**2))
    return mean, scale, axes / np.sqrt(variances + 1e-3)


def rebalance_classes(
    sequences: Sequence[LabeledSequence], shares: Sequence[float]
) -> list[LabeledSequence]:
    """Resample to as many frames, in which counts 0 to 4 approach the proportions `shares`.

    One-second chunks are repeated or dropped. A count that the data lacks stays absent.
    """
    target_proportions = np.array(shares, dtype=float)
    if len(target_proportions) != CLASS_COUNT or not np.all(
        (target_proportions > 0) & np.isfinite(target_proportions)
    ):
        raise InputError("--count-shares: give five numbers above 0, for 0 to 4 speakers")
    chunks = [
        (inputs[start : start + FRAME_RATE], counts[start : start + FRAME_RATE])
        for inputs, counts in sequences
        for start in range(0, len(counts), FRAME_RATE)
    ]
    class_counts = np.array([np.bincount(counts, minlength=CLASS_COUNT) for _, counts in chunks])
    class_proportions = class_counts / class_counts.sum(axis=1, keepdims=True)
    copies = np.ones(len(chunks))
    for _ in range(50):  # Iterative scaling.
        copies *= np.exp(
            class_proportions @ np.log(target_proportions / np.maximum(copies @ class_counts, 1e-9))
        )
        copies *= len(chunks) / copies.sum()
    # Systematic resampling: round the cumulative sum over chunks sorted by their mean count.
    order = np.argsort(class_proportions @ np.arange(CLASS_COUNT), kind="stable")
    integer_copies = np.diff(np.round(copies[order].cumsum()), prepend=0).astype(int)
    return [chunks[index] for index in np.sort(order.repeat(integer_copies))]
