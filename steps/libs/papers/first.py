"""The first paper's Tables 1 to 4: counts for each recording, and our figures beside its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

import numpy as np
from pandas import DataFrame

from floorholder.common.arrays import Ints
from floorholder.config.settings import Settings
from floorholder.datatypes.spans import Span
from floorholder.datatypes.stage_outputs import Counts, Features
from floorholder.hmm import paper
from floorholder.scoring.der import score_recording
from floorholder.turns import Turn, activity_to_turns, speakers_of, turns_to_activity
from libs.papers.frame_confusion import (
    align_speakers,
    compute_speaker_confusion,
    count_overlap_frames,
)
from libs.training.counter_labels import (
    compute_confusion_matrix,
    compute_count_labels,
    compute_scored_mask,
    normalize_rows,
)

Tallies = Mapping[str, Any]
"""Arrays, or the lists that JSON makes of them, which add up over recordings."""

VARIANTS: Final = ("pre-all", "pre", "low", "full")

# As published, in percent; | separates rows.
PRINTED = {
    "hmm": "88.38 6.79 0.543 2.71 1.56 | 23.98 49.04 9.17 13.17 4.61 | 10.32 14.94 33.08 17.32"
    " 24.32 | 15.89 23.43 16.03 21.12 23.50 | 4.07 9.17 13.17 16.6 56.92",
    "crf": "82.74 10.05 0.95 3.73 2.51 | 18.07 60.59 14.6 5.91 0.81 | 2.64 25.40 41.50 21.8 8.55"
    " | 2.71 8.49 24.86 38.79 25.13 | 3.66 3.05 4.75 20.58 67.93",
    "counter": "52 43 0 2 1 | 1.8 96 0 1 1 | 1 75 19 3 1 | 0 74 11 14 0 | 0 17 0 0 82",
    "pre-all": "0 67 13 12 7 | 0 40 21 18 20 | 0 23 46 14 14 | 0 19 13 48 18 | 0 11 8 13 66",
    "low": "79 7 5 5 3 | 11 35 18 15 18 | 14 17 44 12 13 | 14 11 15 44 16 | 9 7 6 11 64",
    "full": "72 14 2 8 3 | 10 41 15 13 18 | 17 13 48 12 8 | 12 9 10 54 14 | 9 7 6 11 63",
}
PUBLISHED_OVERLAP = {
    "paper frames": [5300, 1472, 2693],
    "paper detected": [28, 22, 65],
    "paper right people": [54, 92, 100],
}


def tally_counts(counts: Counts, turns: Sequence[Turn], uem: Sequence[Span] | None) -> Ints:
    """One recording's part of Table 2."""
    hypothesis = counts.log_posteriors.argmax(axis=1)
    scored = compute_scored_mask(uem, len(hypothesis))
    return compute_confusion_matrix(
        compute_count_labels(turns, len(hypothesis))[scored], hypothesis[scored]
    )


def tally_speakers(
    features: Features,
    counts: Counts,
    turns: Sequence[Turn],
    uem: Sequence[Span] | None,
    settings: Settings,
) -> Tallies:
    """One recording's part of Tables 3 and 4, for at most four speakers.

    As in the paper, the speaker count is given. All variants start from the same clusters.
    """
    names = speakers_of(turns)
    scored = compute_scored_mask(uem, features.num_frames)
    reference = turns_to_activity(turns, names, len(scored))[scored]
    reference = reference[:, np.argsort(-reference.sum(axis=0), kind="stable")]
    clusters = paper.initialize_clusters(features, counts, len(names), len(names))
    tallies = {}
    for variant in VARIANTS:
        hypothesis = paper.refine_clusters(
            features, counts, clusters, replace(settings, variant=variant)
        )
        aligned = align_speakers(reference, (hypothesis.activity * hypothesis.posteriors)[scored])
        tallies[variant] = compute_speaker_confusion(reference, aligned).tolist()
        errors = score_recording(turns, activity_to_turns(hypothesis.activity > 0), uem)
        parts = errors.scored, errors.missed, errors.false_alarm, errors.confusion
        tallies[f"{variant} errors"] = list(parts)
        if variant == "full":
            tallies["overlap"] = count_overlap_frames(reference, aligned).tolist()
    return tallies


def build_table_1(matrices: Tallies) -> tuple[DataFrame, str]:
    models = {name: matrices[name] for name in ("hmm", "crf", "default") if name in matrices}
    return _build_confusion_table(models, "true count"), (
        "First paper, Table 1: simultaneous speakers, cross-validated by recording. Columns 0 to 4 "
        "are the count found, in percent of the row's frames."
    )


def build_table_2(matrix: Ints) -> tuple[DataFrame, str]:
    return _build_confusion_table({"counter": matrix}, "true count").drop(columns="model"), (
        "First paper, Table 2: simultaneous speakers in the test recordings. Columns 0 to 4 are "
        "the count found, in percent of the row's frames."
    )


def build_table_3(tallies: Tallies) -> tuple[DataFrame, str]:
    return _build_confusion_table({name: tallies[name] for name in VARIANTS}, "true speaker"), (
        "First paper, Table 3: who is found, in percent of the row's frames without overlap. 0 is "
        "silence, and 1 to 4 are each recording's speakers from the most talkative down."
    )


def build_table_3_errors(tallies: Tallies) -> tuple[DataFrame, str]:
    rows = []
    for name in VARIANTS:
        matrix, (scored, *parts) = np.array(tallies[name]), tallies[f"{name} errors"]
        correct = _to_percent(matrix[1:, 1:].trace(), matrix[1:].sum())
        rows.append(
            [name, scored, correct, *(_to_percent(x, scored) for x in (*parts, sum(parts)))]
        )
    columns = ["model", "seconds", "lone speaker right", "missed", "false alarm", "confusion"]
    return DataFrame(rows, columns=[*columns, "DER"]), (
        "Table 3 summed up, in percent; collar 0, overlap scored."
    )


def build_table_4(tallies: Tallies) -> tuple[DataFrame, str]:
    frames, detected, correct = np.transpose(tallies["overlap"])
    measured = {
        "speakers": [2, 3, 4],
        "frames": frames,
        "detected": list(map(_to_percent, detected, frames, strict=True)),
        "detected frames": detected,
        "right people": list(map(_to_percent, correct, detected, strict=True)),
    }
    return DataFrame(measured | PUBLISHED_OVERLAP), (
        "First paper, Table 4: the percent of overlapped frames in which the full model finds the "
        "right number of speakers, and of those in which they are the right people."
    )


def _to_percent(part: float, total: float) -> float:
    return 100 * part / total if total else np.nan


def _build_confusion_table(matrices: Tallies, row_heading: str) -> DataFrame:
    rows = []
    for model, counts in matrices.items():
        matrix = np.array(counts)
        published = [row.split() for row in PRINTED.get(model, "||||").split("|")]
        for true_class, percentages in enumerate(100 * normalize_rows(matrix)):
            rows.append(
                [
                    model,
                    true_class,
                    matrix[true_class].sum(),
                    *percentages,
                    *(published[true_class] or [""] * 5),
                ]
            )
    class_names = [str(index) for index in range(5)]
    return DataFrame(
        rows,
        columns=[
            "model",
            row_heading,
            "frames",
            *class_names,
            *map("paper {}".format, class_names),
        ],
    )
