"""Speaker error under each prior, with its weights tuned on dev, as in the paper's two tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from floorholder.common.arrays import Bools, Floats
from floorholder.roles.model import RoleModel
from floorholder.scoring.bootstrap import Interval, bootstrap_ratio_interval
from floorholder.scoring.der import Errors, score_recording
from floorholder.turns import activity_to_turns, speakers_of
from libs.papers.second.plots import compute_turn_outcomes
from libs.papers.second.systems import (
    CONTROL,
    NO_PRIOR,
    ORDERS,
    Prior,
    Recording,
    System,
    bind_prior,
)
from libs.training.roles import Weights

# The paper's speaker errors with no prior and orders 1 to 3, by case.
PAPER_AMI = {1: (14.4, 13.8, 11.8, 11.5), 2: (14.4, 14.0, 12.0, 11.9)}
PAPER_RT = {2: (15.5, 15.0, 13.7, 13.6)}


@dataclass
class Result:
    """One system under one prior, with a list entry for each test recording."""

    weights: Weights
    errors: list[Errors] = field(default_factory=list)
    turns: list[pd.DataFrame] = field(default_factory=list)

    @property
    def confusion(self) -> Floats:
        return np.array([errors.confusion for errors in self.errors])


def compare_priors(
    system: System, model: RoleModel, dev: Sequence[Recording], test: Sequence[Recording]
) -> dict[Prior, Result]:
    """Tune every prior on `dev` and decode `test`. Case 1 needs the roles of all speakers."""
    has_all_roles = all(
        recording.roles.get(turn.speaker) in model.roles
        for recording in [*dev, *test]
        for turn in recording.reference
    )
    orders = ORDERS[: len(model.ngram)]
    priors = [
        CONTROL,
        *(Prior(name, case) for case in ((1, 2) if has_all_roles else (2,)) for name in orders),
    ]
    results = {NO_PRIOR: Result((0.0, 0.0))}
    results |= {
        prior: Result(weights) for prior, weights in _tune_weights(system, model, priors, dev)
    }
    for recording in test:
        decoder = system.decoder(recording)
        for prior, result in results.items():
            activity = bind_prior(decoder, prior, model, recording)(result.weights)
            result.errors.append(_score_activity(activity, recording))
            result.turns.append(compute_turn_outcomes(activity, recording))
    return results


def build_error_table(results: Mapping[Prior, Result], test: Sequence[Recording]) -> pd.DataFrame:
    """Errors in percent of speaker time, and relative gains, with intervals by source meeting."""
    sources = [recording.source for recording in test]
    all_have_four_speakers = all(len(speakers_of(recording.reference)) == 4 for recording in test)
    baseline, control = results[NO_PRIOR].confusion, results[CONTROL].confusion
    rows = []
    for prior, result in results.items():
        errors, scored = result.confusion, [item.scored for item in result.errors]
        rows.append(
            {
                "prior": prior.name,
                "case": str(prior.case or ""),
                "scale": float(result.weights[0]),
                "penalty": float(result.weights[1]),
                **_build_interval_columns(
                    "error", bootstrap_ratio_interval(errors, scored, sources)
                ),
                **_build_interval_columns(
                    "gain", bootstrap_ratio_interval(baseline - errors, baseline, sources)
                ),
                **_build_interval_columns(
                    "over_control", bootstrap_ratio_interval(control - errors, control, sources)
                ),
                "better": np.count_nonzero(errors < baseline - 0.005),
                "worse": np.count_nonzero(errors > baseline + 0.005),
                "recordings": len(errors),
                "paper": _get_published_error(
                    prior, PAPER_AMI if all_have_four_speakers else PAPER_RT
                ),
            }
        )
    return pd.DataFrame(rows)


def build_speaker_count_table(
    results: Mapping[Prior, Result], test: Sequence[Recording]
) -> pd.DataFrame:
    """Speaker error by the true number of speakers, with estimated roles."""
    seconds = pd.DataFrame(
        {prior.name: result.confusion for prior, result in results.items() if prior.case != 1}
    )
    speaker_counts = pd.Series(
        [len(speakers_of(recording.reference)) for recording in test], name="speakers"
    )
    scored = pd.Series([item.scored for item in results[NO_PRIOR].errors]).groupby(speaker_counts)
    table = 100 * seconds.groupby(speaker_counts).sum().div(scored.sum(), axis="index")
    return table.assign(recordings=scored.size()).reset_index()


def _tune_weights(
    system: System, model: RoleModel, priors: Sequence[Prior], dev: Sequence[Recording]
) -> Iterator[tuple[Prior, Weights]]:
    confusion = np.zeros((len(priors), len(system.grid)))
    for recording in dev:
        decoder = system.decoder(recording)
        # Most weights give an output that has been scored already.
        confusion_cache: dict[bytes, float] = {}
        for row, prior in enumerate(priors):
            for column, activity in enumerate(
                map(bind_prior(decoder, prior, model, recording), system.grid)
            ):
                key = np.packbits(activity).tobytes()
                if key not in confusion_cache:
                    confusion_cache[key] = _score_activity(activity, recording).confusion
                confusion[row, column] += confusion_cache[key]
    return zip(priors, (system.grid[best] for best in confusion.argmin(axis=1)), strict=True)


def _score_activity(activity: Bools, recording: Recording) -> Errors:
    return score_recording(recording.reference, activity_to_turns(activity), recording.uem)


def _build_interval_columns(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _get_published_error(prior: Prior, table: Mapping[int, Sequence[float]]) -> float:
    if prior == NO_PRIOR:
        return table[2][0]
    if prior.case is None or prior.case not in table:
        return np.nan
    return table[prior.case][ORDERS.index(prior.name) + 1]
