"""Stage 4 for either system, subject to the user's constraints."""

from dataclasses import replace

import numpy as np

from floorholder.common.arrays import MAX_SIMULTANEOUS, SAMPLE_RATE, Bools, log_softmax
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.datatypes.spans import get_covering_frames
from floorholder.datatypes.stage_outputs import Counts, Features, Speakers
from floorholder.hmm import neural, paper
from floorholder.hmm.min_speakers import assign_missing_speakers
from floorholder.hmm.parameters import DecoderParameters


def find_speakers(
    features: Features,
    counts: Counts,
    constraints: Constraints,
    settings: Settings,
    parameters: DecoderParameters,
) -> Speakers:
    """Speakers are in order of first appearance."""
    speech = _compute_speech_mask(constraints, features)
    if speech is not None:
        is_possible = speech[:, None] == (np.arange(MAX_SIMULTANEOUS + 1) > 0)
        counts = Counts(
            log_softmax(np.where(is_possible, counts.log_posteriors.clip(-1e3), -np.inf))
        )
    if settings.system == "paper":
        bounds = constraints.min_speakers, constraints.max_speakers
        speakers = paper.find_speakers(features, counts, *bounds, settings)
    else:
        speakers = neural.find_speakers(features, counts, constraints, settings, parameters)
    return _sort_by_first_appearance(_apply_constraints(speakers, speech, constraints))


def _compute_speech_mask(constraints: Constraints, features: Features) -> Bools | None:
    if constraints.speech is None:
        return None
    speech = np.zeros(features.num_frames, bool)
    for start, end in constraints.speech:
        if start < features.num_samples / SAMPLE_RATE:
            speech[get_covering_frames(start, end, len(speech))] = True
    return speech


def _apply_constraints(
    speakers: Speakers, speech: Bools | None, constraints: Constraints
) -> Speakers:
    """Enforce the `speech` mask and `min_speakers`, and drop the speakers with no frame."""
    if speech is not None:
        speakers = speakers.pad_speakers(1)
        activity = speakers.activity * speech[:, None]
        empty = np.flatnonzero(speech & ~activity.any(axis=1))
        activity[empty, speakers.scores[empty].argmax(axis=1)] = 1
        speakers = replace(speakers, activity=activity)
    return enforce_min_speakers(
        speakers.pad_speakers(constraints.min_speakers or 0), constraints
    ).drop_inactive_speakers()


def enforce_min_speakers(speakers: Speakers, constraints: Constraints) -> Speakers:
    if not constraints.min_speakers:
        return speakers
    activity = assign_missing_speakers(
        speakers.activity > 0, speakers.scores, constraints.min_speakers
    )
    return replace(speakers, activity=activity.astype(np.float32))


def _sort_by_first_appearance(speakers: Speakers) -> Speakers:
    """Reorders the matrices in place, as copies of all three would be the run's peak of memory."""
    order = np.argsort([column.argmax() for column in speakers.activity.T], kind="stable")
    for matrix in speakers.activity, speakers.posteriors, speakers.scores:
        matrix[:] = matrix.take(order, axis=1)
    voiceprints = {name: matrix[order] for name, matrix in speakers.all_voiceprints.items()}
    return replace(speakers, **voiceprints)
