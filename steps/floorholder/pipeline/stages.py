"""One function for each decoding stage, and `diarize_recording`, which calls them in order.

The command and the Python calls run `diarize_recording`. The recipe's scripts call one stage each,
and store its output. Corrections are in `editing.py`, stage 7 in `transcription.py` and `exports/`.
"""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from floorholder.audio.recording import Recording
from floorholder.audio.speaker_channels import find_speaker_channels
from floorholder.back_end.parameters import BackEnd
from floorholder.common.allocator import limit_heap_retention
from floorholder.common.arrays import FRAME_RATE, MAX_SIMULTANEOUS, SAMPLE_RATE, Bools
from floorholder.common.progress import ProgressIncrement
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.counting.counter import count_speakers
from floorholder.counting.crf import Crf
from floorholder.datatypes.diarization import Diarization, Speaker
from floorholder.datatypes.spans import Span
from floorholder.datatypes.stage_outputs import Counts, Features, Speakers
from floorholder.features.chunk_inference import FeatureModels
from floorholder.features.extraction import extract_features
from floorholder.hmm.decoding import enforce_min_speakers, find_speakers
from floorholder.hmm.parameters import DecoderParameters
from floorholder.hmm.postprocessing import build_final_turns
from floorholder.models.loading import Models
from floorholder.naming.labels import EnrolledSpeakers, format_automatic_label, rename_speakers
from floorholder.naming.span_embeddings import pool_span_embeddings
from floorholder.roles.assignment import assign_roles, realign_roles, use_posteriors_as_scores
from floorholder.roles.model import RoleModel

logger = logging.getLogger(__name__)

MIN_COUNT_PROBABILITY = 0.6
"""A speaker count that is less probable than this gets a note with the likeliest alternative."""
_SILENCE_LOG_POSTERIORS = (0.0, *[-1e3] * MAX_SIMULTANEOUS)


def diarize_recording(
    name: str,
    recording: Recording,
    constraints: Constraints,
    settings: Settings,
    models: Models,
    threads: int = 1,
    advance: ProgressIncrement | None = None,
) -> Diarization:
    with_mfcc = not settings.is_neural
    features = compute_features(recording, settings, models.features, threads, advance, with_mfcc)
    num_samples = features.num_samples
    with limit_heap_retention(features.num_frames):
        counts = count_simultaneous_speakers(features, models.counter, constraints.regions)
        speakers = decode_speakers(features, counts, constraints, settings, models.decoder)
        del features, counts
        speakers = realign_speakers(speakers, models.roles, constraints)
    back_end = models.decoder.back_end
    diarization = build_diarization(name, num_samples, speakers, constraints, settings, back_end)
    role_model = models.roles if settings.roles else None
    diarization = identify_speakers(diarization, speakers, role_model, models.enrolled)
    log_diarization_warnings(diarization, constraints)
    return replace(
        diarization,
        audio=recording.path,
        gaps=recording.gaps,
        fingerprint=recording.fingerprint,
        settings=asdict(replace(settings, voice_model=models.voice_model.name)),
        models=models.versions,
        working_directory=Path.cwd(),
    )


def compute_features(
    recording: Recording,
    settings: Settings,
    models: FeatureModels | None,
    threads: int = 1,
    advance: ProgressIncrement | None = None,
    with_mfcc: bool = True,
) -> Features:
    """Stage 1: spectra, local speaker segmentation and speaker embeddings."""
    return extract_features(recording, models, settings.channels, threads, advance, with_mfcc)


def count_simultaneous_speakers(
    features: Features, counter: Crf, regions: Sequence[Span] | None = None
) -> Counts:
    """Stage 3: voice activity and overlap detection. The count is 0 outside `regions`."""
    counts = count_speakers(features, counter)
    if regions is not None:
        is_inside = _compute_region_mask(regions, features.num_frames)
        counts.log_posteriors[~is_inside] = _SILENCE_LOG_POSTERIORS
    return counts


def decode_speakers(
    features: Features,
    counts: Counts,
    constraints: Constraints,
    settings: Settings,
    parameters: DecoderParameters,
) -> Speakers:
    """Stage 4: clustering of subsegments, then EM on the factorial HMM."""
    speakers = find_speakers(features, counts, constraints, settings, parameters)
    if constraints.regions is not None:
        is_inside = _compute_region_mask(constraints.regions, features.num_frames)
        speakers = replace(speakers, activity=speakers.activity * is_inside[:, None])
    activity = speakers.activity > 0
    return replace(
        speakers,
        channels=find_speaker_channels(activity, features.levels)[:, None].astype(np.float32),
        span_embeddings=pool_span_embeddings(activity, features.embeddings),
    )


def realign_speakers(
    speakers: Speakers, role_model: RoleModel, constraints: Constraints
) -> Speakers:
    """Stage 5: realign the floor holder, with the role n-grams as a prior on the posteriors."""
    realigned = realign_roles(use_posteriors_as_scores(speakers), role_model)
    return enforce_min_speakers(replace(realigned, scores=speakers.scores), constraints)


def build_diarization(
    recording: str,
    num_samples: int,
    speakers: Speakers,
    constraints: Constraints,
    settings: Settings,
    back_end: BackEnd,
) -> Diarization:
    """The turns of stage 4's or stage 5's output. Speakers with no frame are dropped."""
    columns = np.flatnonzero(speakers.activity.any(axis=0)).tolist()
    labels = [format_automatic_label(column + 1) for column in columns]
    speakers = speakers.drop_inactive_speakers()
    channels = speakers.channels.ravel().astype(int).tolist() or [None] * len(labels)
    min_pause = settings.min_pause
    if min_pause is None:
        min_pause = back_end.min_pause if settings.is_neural else 0.0
    diarization = Diarization(
        recording,
        num_samples / SAMPLE_RATE,
        build_final_turns(
            speakers, labels, num_samples, constraints, min_pause, back_end.confidence
        ),
        [Speaker(label, channel=channel) for label, channel in zip(labels, channels, strict=True)],
        speakers.posteriors,
        embeddings=speakers.voiceprints,
        span_embeddings=speakers.span_embeddings,
        automatic_labels=tuple(labels),
    )
    if not (labels and len(speakers.count_probabilities)):
        return diarization
    [[fewer, same, more]] = speakers.count_probabilities.tolist()
    other_count = len(labels) + 1 if more > fewer else len(labels) - 1
    return replace(
        diarization,
        speaker_count_probability=round(same, 3),
        other_speaker_count=other_count if other_count and same < MIN_COUNT_PROBABILITY else None,
    )


def identify_speakers(
    diarization: Diarization,
    speakers: Speakers,
    role_model: RoleModel | None,
    enrolled: EnrolledSpeakers,
) -> Diarization:
    """The end of stage 5: enrolled names and, with a `role_model`, each speaker's role."""
    if speakers.activity.shape[1] != len(diarization.speakers):
        speakers = speakers.drop_inactive_speakers()
    labels = diarization.speaker_names
    if role_model:
        roles = zip(diarization.speakers, assign_roles(speakers, role_model), strict=True)
        with_roles = [
            replace(speaker, role=role, role_probability=probability)
            for speaker, (role, probability) in roles
        ]
        diarization = replace(diarization, speakers=with_roles)
    names = enrolled.identify_speakers(labels, speakers)
    if near_misses := enrolled.find_near_misses(names, speakers):
        candidates = ", ".join(f"{label} may be {name}" for label, name in near_misses.items())
        message = "%s: %s: see --name-threshold, now %g"
        logger.info(message, diarization.recording, candidates, enrolled.spaces[0].threshold)
    return rename_speakers(diarization, names)


def log_diarization_warnings(diarization: Diarization, constraints: Constraints) -> None:
    """Report an empty result, an uncertain speaker count, and constraints that were not met."""
    recording, speaker_count = diarization.recording, len(diarization.speakers)
    if not diarization.turns:
        logger.info("%s: no speech was found", recording)
    if speaker_count < (constraints.min_speakers or 0):
        message = "%s: too little speech for %d speakers; found %d"
        logger.warning(message, recording, constraints.min_speakers, speaker_count)
    elif other_count := diarization.other_speaker_count:
        message = "%s: %d speaker%s, perhaps %d: see --num-speakers"
        logger.info(message, recording, speaker_count, "s" * (speaker_count > 1), other_count)
    if constraints.speech and constraints.speech[-1][1] > diarization.duration + 0.5:
        logger.warning("%s: --speech goes on past the end of the recording", recording)


def _compute_region_mask(regions: Sequence[Span], num_frames: int) -> Bools:
    """[T]. A region may end at infinity."""
    is_inside = np.zeros(num_frames, bool)
    for start, end in regions:
        is_inside[round(start * FRAME_RATE) : round(min(end * FRAME_RATE, num_frames))] = True
    return is_inside
