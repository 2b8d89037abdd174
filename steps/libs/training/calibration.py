"""Back-end parameters that are fitted on decoded recordings, preferably held-out ones.

They are the probability of the speaker count, a turn's confidence and the minimum pause.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from floorholder.back_end.parameters import BackEnd
from floorholder.common.arrays import Floats
from floorholder.hmm.postprocessing import extract_turns_and_features
from floorholder.scoring import der
from floorholder.turns import bridge_pauses, get_frame_slice
from libs.training.adaptation import PAUSES
from libs.training.labeled_recording import LabeledRecording, count_reference_speakers
from libs.training.perceptron import fit_perceptron

COUNT_PENALTY = 1e-2


class Outcome(NamedTuple):
    """The result of decoding one recording."""

    count_features: Floats
    count_error: int
    """The hypothesis speaker count minus the reference's."""
    turn_rows: Floats
    """[turns, 4] each turn's features, and the proportion of it in which its speaker talks."""
    errors: list[der.Errors]
    """For each of PAUSES."""


def evaluate_recording(recording: LabeledRecording, back_end: BackEnd) -> Outcome:
    speakers, count_features = recording.decode_speakers(back_end)
    speakers = speakers.drop_inactive_speakers()
    labels = [str(column) for column in range(speakers.activity.shape[1])]
    turns, turn_features = extract_turns_and_features(speakers, labels)
    mapping = der.map_speakers(recording.turns, turns, recording.regions)
    columns = {label: recording.speakers.index(name) for label, name in mapping.items()}
    proportions = [
        recording.activity[get_frame_slice(turn), columns[turn.speaker]].mean()
        if turn.speaker in columns
        else 0
        for turn in turns
    ]
    return Outcome(
        count_features,
        len(labels) - count_reference_speakers(recording.turns),
        np.column_stack([turn_features, proportions]),
        [
            der.score_recording(recording.turns, bridge_pauses(turns, pause), recording.regions)
            for pause in PAUSES
        ],
    )


def calibrate_count(back_end: BackEnd, corpora: Sequence[Sequence[Outcome]]) -> BackEnd:
    """Fit the odds of fewer and of more speakers."""
    outcomes, weights = _weigh_outcomes(corpora)
    features = np.array([outcome.count_features for outcome in outcomes])
    signs = np.sign([outcome.count_error for outcome in outcomes])
    fewer, more = (
        fit_perceptron(features[rows], signs[rows] != 0, weights[rows], penalty=COUNT_PENALTY)
        for rows in (signs >= 0, signs <= 0)
    )
    return replace(back_end, fewer=fewer, more=more)


def calibrate_turns(back_end: BackEnd, corpora: Sequence[Sequence[Outcome]]) -> BackEnd:
    """Fit the turn confidence and `min_pause`.

    `min_pause` is an annotation convention, so it minimises the unweighted sum of corpus DERs.
    """
    outcomes, weights = _weigh_outcomes(corpora)
    turn_counts = np.array([len(outcome.turn_rows) for outcome in outcomes])
    rows = np.concatenate([outcome.turn_rows for outcome in outcomes])
    turn_weights = np.repeat(weights / np.sqrt(turn_counts.clip(1)), turn_counts)
    rates = [[errors.der or 0 for errors in sum_errors(corpus)] for corpus in corpora]
    return replace(
        back_end,
        confidence=fit_perceptron(rows[:, :-1], rows[:, -1], turn_weights),
        min_pause=PAUSES[int(np.sum(rates, axis=0).argmin())],
    )


def _weigh_outcomes(corpora: Sequence[Sequence[Outcome]]) -> tuple[list[Outcome], Floats]:
    """A corpus of R recordings has the weight sqrt(R), so that a large one does not decide all."""
    weights = np.array([len(corpus) ** -0.5 for corpus in corpora for _ in corpus])
    return [outcome for corpus in corpora for outcome in corpus], weights


def sum_errors(outcomes: Sequence[Outcome]) -> list[der.Errors]:
    """The total for each of PAUSES."""
    return [der.total(row) for row in zip(*(outcome.errors for outcome in outcomes), strict=True)]
