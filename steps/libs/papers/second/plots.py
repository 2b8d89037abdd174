"""Where the prior helps: correct time for each role, and error by the length of the turn."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from floorholder.common.arrays import FRAME_RATE, Bools
from floorholder.scoring.der import map_speakers
from floorholder.turns import (
    MAX_PAUSE_FRAMES,
    Turn,
    activity_to_turns,
    bridge_pauses,
    get_frame_slice,
    speakers_of,
    turns_to_activity,
)
from libs.papers.second.systems import Recording

LENGTH_BINS = {"< 0.5": 0.5, "0.5-1": 1, "1-2": 2, "2-4": 4, "4-8": 8, "> 8": np.inf}
COLORS = ("#999999", "#e69f00", "#0072b2")

Outcomes = Mapping[str, Mapping[str, pd.DataFrame]]
"""`compute_turn_outcomes` of all test recordings, by system and by the name of the prior."""


def compute_turn_outcomes(activity: Bools, recording: Recording) -> pd.DataFrame:
    """For each reference turn: its role, its length, and its scored and correct seconds.

    Only frames count in which the turn's speaker is the only one and the system detects speech.
    """
    speakers = speakers_of(recording.reference)
    is_scored = turns_to_activity(recording.reference, speakers, len(activity)).sum(axis=1) == 1
    is_scored &= activity.any(axis=1)
    if recording.uem is not None:
        regions = [Turn(start, end, "") for start, end in recording.uem]
        is_scored &= turns_to_activity(regions, [""], len(activity))[:, 0]
    mapping = map_speakers(recording.reference, activity_to_turns(activity), recording.uem)
    columns = {speaker: [int(column)] for column, speaker in mapping.items()}
    rows = []
    for speaker in speakers:
        speaker_turns = [turn for turn in recording.reference if turn.speaker == speaker]
        scored = is_scored & turns_to_activity(speaker_turns, [speaker], len(activity))[:, 0]
        correct = scored & activity[:, columns.get(speaker, [])].any(axis=1)
        for turn in bridge_pauses(speaker_turns, MAX_PAUSE_FRAMES / FRAME_RATE):
            seconds = [mask[get_frame_slice(turn)].sum() / FRAME_RATE for mask in (scored, correct)]
            rows.append((recording.roles.get(speaker, "unknown"), turn.end - turn.start, *seconds))
    return pd.DataFrame(rows, columns=["role", "length", "scored", "correct"])


def plot_errors_by_role(outcomes: Outcomes) -> Figure:
    return _plot_bars(outcomes, "role", "Role", "Time given to the right speaker (%)", errors=False)


def plot_errors_by_length(outcomes: Outcomes) -> Figure:
    return _plot_bars(outcomes, "band", "Length of the turn (s)", "Speaker error (%)", errors=True)


def _plot_bars(outcomes: Outcomes, key: str, x_label: str, y_label: str, *, errors: bool) -> Figure:
    figure = Figure(figsize=(6 * len(outcomes), 4), layout="constrained")
    panels = figure.subplots(1, len(outcomes), sharey=True, squeeze=False)[0]
    for axes, (system, by_prior) in zip(panels, outcomes.items(), strict=True):
        width = 0.9 / len(by_prior)
        for index, (prior, turns) in enumerate(by_prior.items()):
            bands = pd.cut(turns["length"], [0, *LENGTH_BINS.values()], labels=list(LENGTH_BINS))
            totals = (
                turns.assign(band=bands).groupby(key, observed=True)[["scored", "correct"]].sum()
            )
            correct = 100 * totals["correct"] / totals["scored"]
            ticks = np.arange(len(totals))
            bars = axes.bar(
                ticks + (index - (len(by_prior) - 1) / 2) * width,
                100 - correct if errors else correct,
                width,
                color=COLORS[index],
                label=prior,
            )
            axes.bar_label(bars, fmt="%.1f", fontsize=7)
        support = [f"{name}\n{seconds:.0f} s" for name, seconds in totals["scored"].items()]
        axes.set_xticks(ticks, support, parse_math=False)
        axes.set(title=system, xlabel=f"{x_label}, and time scored")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(y_label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
