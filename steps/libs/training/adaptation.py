"""Adaptation on a few labelled recordings: the minimum pause, the merge bias and the counter.

Each is cross-validated against the current value, and adopted only for a significant gain.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from floorholder.back_end.parameters import BackEnd
from floorholder.common.arrays import Floats, Ints
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.counting.counter import compute_counter_inputs, count_speakers
from floorholder.counting.crf import Crf
from floorholder.datatypes.spans import Span
from floorholder.datatypes.stage_outputs import Features
from floorholder.hmm.neural import find_speakers
from floorholder.models.loading import make_decoder_parameters
from floorholder.scoring import der
from floorholder.turns import Turn, activity_to_turns, bridge_pauses
from libs.training.counter import train_crf
from libs.training.counter_labels import build_labeled_sequences, subsample_sequences

PAUSES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0, 1.5, 2.0)
MERGE_BIASES = (0.0, -0.75, 0.75, -1.5, 1.5)
"""Added to the log odds that two clusters are one speaker. Below 0, more speakers are found."""
COUNTER_FOLDS, COUNTER_FRAMES = 3, 120_000


class LabeledFeatures(NamedTuple):
    features: Features
    turns: list[Turn]
    regions: list[Span] | None


class AdaptationResult(NamedTuple):
    """DERs in percent. `fitted` is on held-out recordings, and `kept` describes the selection."""

    part: str
    before: float
    fitted: float
    kept: str


def decode_recording(
    recording: LabeledFeatures, settings: Settings, counter: Crf, back_end: BackEnd
) -> list[Turn]:
    """Stages 3 and 4."""
    counts = count_speakers(recording.features, counter)
    speakers = find_speakers(
        recording.features,
        counts,
        Constraints(),
        settings,
        make_decoder_parameters(settings, back_end),
    )
    return activity_to_turns(speakers.activity > 0)


def score_min_pauses(
    recording: LabeledFeatures, hypothesis: list[Turn], pauses: Sequence[float]
) -> list[der.Errors]:
    _, turns, regions = recording
    return [
        der.score_recording(turns, bridge_pauses(hypothesis, pause), regions) for pause in pauses
    ]


def add_merge_bias(back_end: BackEnd, bias: float) -> BackEnd:
    return replace(back_end, merge_bias=back_end.merge_bias + bias)


def choose_by_cross_validation(costs: Floats) -> Ints:
    """Leave-one-out: for each row of `costs` [R, C], the column best on the other rows: [R]."""
    return np.asarray((costs.sum(axis=0) - costs).argmin(axis=1))


def is_significant_gain(before: Floats, after: Floats) -> bool:
    """Whether mean(g) > 2 std(g) / sqrt(R), for the recordings' gains g = before - after [R]."""
    gains = before - after
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std(ddof=1) / len(gains) ** 0.5)


def adapt_models(
    recordings: Sequence[LabeledFeatures], settings: Settings, counter: Crf, back_end: BackEnd
) -> tuple[Crf, BackEnd, list[AdaptationResult]]:
    """The counter and the back end to use, and the comparisons that chose them."""
    train_counter = partial(
        train_crf, shares=settings.count_shares, iterations=settings.counter_iterations
    )
    rows, results = np.arange(len(recordings)), list[AdaptationResult]()
    pauses = list(dict.fromkeys([back_end.min_pause, *PAUSES]))
    baseline_errors = [
        score_min_pauses(
            recording, decode_recording(recording, settings, counter, back_end), pauses
        )
        for recording in recordings
    ]
    scored_seconds = max(sum(row[0].scored for row in baseline_errors), 1e-9)

    def select_candidate(
        part: str, costs: Floats, names: Sequence[str], fitted: bool = False
    ) -> int:
        """Return the column of `costs` [R, C] to adopt. Column 0 is the current value."""
        validation_costs = costs[:, 1] if fitted else costs[rows, choose_by_cross_validation(costs)]
        is_better = is_significant_gain(costs[:, 0], validation_costs)
        best = int(costs.sum(axis=0).argmin()) if is_better else 0
        selection = f"fitted: {names[best]}" if best else f"shipped: {names[0]}"
        before, after = (
            float(100 * column.sum() / scored_seconds) for column in (costs[:, 0], validation_costs)
        )
        results.append(AdaptationResult(part, before, after, selection.removesuffix(": ")))
        return best

    costs = np.array([[errors.error_seconds for errors in row] for row in baseline_errors])
    best = select_candidate("pause length", costs, [f"{pause:g} s" for pause in pauses])
    back_end, current_costs = replace(back_end, min_pause=pauses[best]), costs[:, best]

    def compute_error_seconds(recording: LabeledFeatures, counter: Crf, back_end: BackEnd) -> float:
        hypothesis = decode_recording(recording, settings, counter, back_end)
        return score_min_pauses(recording, hypothesis, [back_end.min_pause])[0].error_seconds

    # The bias is tuned first: an adapted counter is trained on these recordings and would skew it.
    bias_costs = [
        [
            compute_error_seconds(r, counter, add_merge_bias(back_end, bias))
            for bias in MERGE_BIASES[1:]
        ]
        for r in recordings
    ]
    costs = np.column_stack([current_costs, bias_costs])
    best = select_candidate(
        "back end", costs, [f"log odds of one person {bias:+g}" for bias in MERGE_BIASES]
    )
    back_end, current_costs = add_merge_bias(back_end, MERGE_BIASES[best]), costs[:, best]

    if len(recordings) > 1:
        proportion = COUNTER_FRAMES / max(sum(r.features.num_frames for r in recordings), 1)
        labels = (
            build_labeled_sequences(compute_counter_inputs(r.features), *r[1:]) for r in recordings
        )
        sequences = list(
            subsample_sequences(zip(map(str, rows), labels, strict=True), proportion).values()
        )
        folds = rows % min(COUNTER_FOLDS, len(rows))
        training_sets = (
            [*chain(*(sequences[r] for r in rows[folds != fold]))] for fold in set(folds)
        )
        counters = [train_counter(training) if training else counter for training in training_sets]
        validation_costs = [
            compute_error_seconds(r, counters[fold], back_end)
            for r, fold in zip(recordings, folds, strict=True)
        ]
        if select_candidate(
            "counter", np.column_stack([current_costs, validation_costs]), ["", ""], fitted=True
        ):
            counter = train_counter([*chain(*sequences)])
    return counter, back_end, results
