"""The second paper's baseline: HMM/GMM realignment of the Information Bottleneck clusters."""

import numpy as np

from floorholder.clustering.bottleneck import cluster_by_information_bottleneck
from floorholder.common.arrays import FRAME_RATE, Bools, Floats, Ints
from floorholder.hmm.gmm import compute_log_likelihoods, fit_gmm, standardize_frames
from floorholder.hmm.viterbi import STEP_FRAMES, compute_step_starts, decode_best_speakers

NUM_CEPSTRA = 19
GMM_COMPONENTS = 15
GMM_ITERATIONS = 5
FRAMES_PER_COMPONENT = 200
MIN_TURN_STEPS = FRAME_RATE // STEP_FRAMES


def cluster_speech(
    cepstra: Floats, is_speech: Bools, min_speakers: int | None, max_speakers: int | None
) -> Ints:
    """The speaker of each frame, from 0, or -1 outside speech: [T, D], [T] -> [T].

    There are fewer than `min_speakers` only where there are fewer frames of speech.
    """
    labels = np.full(len(is_speech), -1)
    if not is_speech.any():
        return labels
    min_speakers = min_speakers or 1
    frames = select_speech_frames(cepstra, is_speech)
    clusters = cluster_by_information_bottleneck(frames, is_speech, min_speakers, max_speakers)
    scores, lengths = compute_step_scores(frames, is_speech, clusters)
    decoded_clusters, path = np.unique(
        decode_best_speakers(scores, min_steps=MIN_TURN_STEPS), return_inverse=True
    )
    labels[is_speech] = (
        np.repeat(path, lengths) if len(decoded_clusters) >= min_speakers else clusters
    )
    return labels


def select_speech_frames(cepstra: Floats, is_speech: Bools) -> Floats:
    """The S frames of speech, standardised: [T, D], [T] -> [S, 19]."""
    return standardize_frames(cepstra[is_speech, :NUM_CEPSTRA])


def compute_step_scores(frames: Floats, is_speech: Bools, clusters: Ints) -> tuple[Floats, Ints]:
    """log p(X|speaker) of each step under each cluster's GMM [N, P], and its frames [N]."""
    starts = compute_step_starts(np.diff(is_speech, prepend=False)[is_speech])
    scores = []
    for cluster in range(clusters.max() + 1):
        cluster_frames = frames[clusters == cluster]
        components = min(GMM_COMPONENTS, 1 + len(cluster_frames) // FRAMES_PER_COMPONENT)
        gmm = fit_gmm(cluster_frames, components, GMM_ITERATIONS)
        scores.append(np.add.reduceat(compute_log_likelihoods(gmm, frames), starts))
    return np.column_stack(scores), np.diff(starts, append=len(frames))
