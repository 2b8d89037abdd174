"""Stage 4 of the papers' system: Information Bottleneck clusters initialize EM with GMMs.

The variants of the first paper's Table 3 are one model given different counts and frames:

    full     every state, with the counter's posteriors
    low      one speaker at a time, and silence as one more speaker
    pre      one speaker at a time, on the frames that the counter calls speech (section 6)
    pre-all  one speaker at a time, on every frame (as Table 3 shows it)
"""

import numpy as np

from floorholder.common.arrays import MAX_SIMULTANEOUS, Bools, Floats, Ints
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.datatypes.stage_outputs import Counts, Features, Speakers
from floorholder.hmm.baseline_realignment import cluster_speech
from floorholder.hmm.em import GmmEmissions, run_em
from floorholder.hmm.factorial import decode_activity
from floorholder.hmm.gmm import standardize_frames

EM_ITERATIONS = 10
_EXACTLY_ONE = np.where(np.arange(MAX_SIMULTANEOUS + 1) == 1, 0, -np.inf).astype(np.float32)


def find_speakers(
    features: Features,
    counts: Counts,
    min_speakers: int | None,
    max_speakers: int | None,
    settings: Settings,
) -> Speakers:
    clusters = initialize_clusters(features, counts, min_speakers, max_speakers)
    return refine_clusters(features, counts, clusters, settings)


def initialize_clusters(
    features: Features, counts: Counts, min_speakers: int | None, max_speakers: int | None
) -> Ints:
    """A speaker for each frame that the counter calls speech, and -1 for the others: [T]."""
    is_speech = counts.log_posteriors[:, 0] < np.log(0.5)
    return cluster_speech(features.cepstra, is_speech, min_speakers, max_speakers)


def refine_clusters(
    features: Features, counts: Counts, clusters: Ints, settings: Settings
) -> Speakers:
    """Run the EM from `initialize_clusters`."""
    initial = clusters[:, None] == np.arange(clusters.max(initial=-1) + 1)
    return refine_speakers(features, counts, initial.astype(np.float32), settings)


def refine_speakers(
    features: Features,
    counts: Counts,
    initial: Floats,
    settings: Settings,
    allowed: Bools | None = None,
) -> Speakers:
    """Run the EM of `settings.variant` from posteriors `initial` [T, P]; zero rows are silence.

    `allowed` [T, P, 2] says whether a speaker may be inactive, and may be active.
    """
    if not 0.01 <= settings.voice_scale <= 1:
        raise InputError(f"--voice-scale is {settings.voice_scale}, but must be from 0.01 to 1")
    num_speakers, is_speech = initial.shape[1], initial.any(axis=1)
    activity, posteriors, scores = np.zeros((3, *initial.shape), dtype=np.float32)
    no_voiceprints = np.zeros((0, 0), dtype=np.float32)
    if not num_speakers:
        return Speakers(activity, posteriors, scores, no_voiceprints, np.zeros((0, 1), np.float32))

    if settings.variant == "low" and not is_speech.all():
        initial = np.column_stack([initial, ~is_speech])
        if allowed is not None:
            allowed = np.pad(allowed, ((0, 0), (0, 1), (0, 0)), constant_values=True)
    selected = is_speech if settings.variant == "pre" else slice(None)
    log_posteriors: Floats = counts.log_posteriors[selected]
    if settings.variant != "full":
        log_posteriors = np.broadcast_to(_EXACTLY_ONE, log_posteriors.shape)
    # Only equation 5's speaker factor is scaled, as the count posteriors are already smooth.
    result = run_em(
        GmmEmissions(standardize_frames(features.mfcc[selected])),
        initial[selected],
        log_posteriors / settings.voice_scale,
        rounds=EM_ITERATIONS,
        power=settings.voice_scale,
        allowed=None if allowed is None else allowed[selected],
    )
    activity[selected] = decode_activity(result.posteriors)[:, :num_speakers]
    posteriors[selected] = result.posteriors.speakers[:, :num_speakers]
    scores[selected] = settings.voice_scale * result.scores[:, :num_speakers]
    objective = np.array(result.objective, dtype=np.float32)[:, None]
    return Speakers(activity, posteriors, scores, no_voiceprints, objective)
