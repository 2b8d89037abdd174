"""From frames to turns, limited to the user's speech regions to the millisecond."""

import math
from collections.abc import Sequence

from floorholder.back_end.perceptron import Perceptron
from floorholder.common.arrays import FRAME_RATE, SAMPLE_RATE, Floats, find_runs
from floorholder.constraints.recording_constraints import Constraints
from floorholder.datatypes.spans import make_turns_exclusive, subtract_spans
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.hmm.confidence import compute_confidence_features
from floorholder.hmm.min_speakers import compute_single_speaker_mask
from floorholder.turns import Turn, activity_to_turns, bridge_pauses, get_frame_slice, speakers_of

MAX_CONFIDENCE = 0.999
"""Below CORRECTED_CONFIDENCE, which marks a corrected turn."""


def build_final_turns(
    speakers: Speakers,
    labels: Sequence[str],
    num_samples: int,
    constraints: Constraints,
    min_pause: float,
    confidence: Perceptron,
) -> list[Turn]:
    duration = num_samples * 1000 // SAMPLE_RATE / 1000  # RTTM has milliseconds
    decoded_turns, features = extract_turns_and_features(speakers, labels)
    turns = []
    for turn, probability in zip(
        decoded_turns, confidence.predict_probabilities(features).round(3).tolist(), strict=True
    ):
        end = duration if get_frame_slice(turn).stop == len(speakers.activity) else turn.end
        turns.append(Turn(turn.start, end, turn.speaker, min(probability, MAX_CONFIDENCE)))
    turns = bridge_pauses(turns, min_pause)
    if min_pause and constraints.min_speakers:
        turns = _restore_covered_speakers(turns, speakers, labels)
    for spans in constraints.speech, constraints.regions:
        if spans is not None:
            edges = [0.0, *(edge for span in spans for edge in span), math.inf]
            turns = subtract_spans(turns, zip(edges[::2], edges[1::2], strict=True))
    return sorted(turns, key=lambda turn: turn[:3])


def extract_turns_and_features(
    speakers: Speakers, labels: Sequence[str]
) -> tuple[list[Turn], Floats]:
    """The turns as decoded, and the features of the confidence of each."""
    turns = activity_to_turns(speakers.activity > 0, labels)
    spans = [(labels.index(turn.speaker), get_frame_slice(turn)) for turn in turns]
    return turns, compute_confidence_features(speakers.activity, speakers.posteriors, spans)


def _restore_covered_speakers(
    turns: list[Turn], speakers: Speakers, labels: Sequence[str]
) -> list[Turn]:
    """Reopen a bridged pause that holds all of a speaker, whom `--exclusive` would lose."""
    covered_labels = set(labels) - set(speakers_of(make_turns_exclusive(turns)))
    for label, single_speaker_mask in zip(
        labels, compute_single_speaker_mask(speakers.activity > 0).T, strict=True
    ):
        if label in covered_labels and single_speaker_mask.any():
            start, end = max(
                find_runs(single_speaker_mask).tolist(), key=lambda run: run[1] - run[0]
            )
            other_turns = [turn for turn in turns if turn.speaker != label]
            turns = [turn for turn in turns if turn.speaker == label]
            turns += subtract_spans(other_turns, [(start / FRAME_RATE, end / FRAME_RATE)])
    return turns
