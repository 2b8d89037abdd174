"""The feature vectors by which subsegments are compared."""

from dataclasses import dataclass, replace

import numpy as np

from floorholder.common.arrays import FRAME_RATE, STRIDE, Floats, Ints, normalize_l2
from floorholder.embedding.sampling import find_embedded_steps

SPECTRUM_WEIGHT = 0.6
EMBEDDING_RIDGE, SPECTRUM_RIDGE = 1.0, 0.5
"""Added to the WCCN covariance's eigenvalues, as one recording is too little to estimate it."""
DUPLICATE_COSINE = 0.88
"""Repeats of a jingle or a loop exceed this cosine; two utterances of one speaker seldom do."""


@dataclass(frozen=True)
class Vectors:
    """One row for each subsegment."""

    seconds: Floats
    weights: Floats
    """`seconds` divided by the number of duplicates, so that a repeated sound counts once."""
    embeddings: Floats
    """[N, D] of unit length. Their cosines mean the same in every recording."""
    microphones: Floats
    """[N, C] unit `compute_channel_features`; no columns without personal microphones."""
    normalized: Floats
    """[N, D + 20 + C] embeddings and mean spectra after WCCN, and channel features. They separate
    this recording's speakers best, but their cosines are not calibrated."""
    coverage: Floats
    """[N] the proportion of each on which the voice model ran; 1 but for a pretrained model."""
    auxiliary_embeddings: Floats
    """[N, E] the shipped network's, if `embeddings` are a pretrained model's; else no columns."""
    levels: Floats
    """[N] the level of each, as a z-score in the recording."""

    @classmethod
    def from_features(
        cls,
        frames: Ints,
        embeddings: Floats,
        cepstra: Floats,
        channel_features: Floats,
        auxiliary_embeddings: Floats | None = None,
    ) -> Vectors:
        """From frames [N, 2], embeddings [T / 8, D], cepstra [T, 20] and channels [T / 8, C].

        Beside a pretrained model's, the shipped network's `auxiliary_embeddings` are [T / 8, E].
        """
        pooled, moments = pool_embeddings(embeddings, frames), pool_cepstra(cepstra, frames)
        microphones = pool_embeddings(channel_features, frames)
        if auxiliary_embeddings is None:
            return cls.from_pooled(frames, pooled, moments, microphones)
        auxiliary = pool_embeddings(auxiliary_embeddings, frames)
        is_embedded = find_embedded_steps(embeddings)
        ranges = list_step_ranges(frames, len(embeddings))
        return replace(
            cls.from_pooled(frames, pooled, moments, microphones, auxiliary),
            coverage=np.array([is_embedded[rows].mean() for rows in ranges], np.float32),
        )

    @classmethod
    def from_pooled(
        cls,
        frames: Ints,
        embeddings: Floats,
        moments: Floats,
        microphones: Floats,
        auxiliary: Floats | None = None,
    ) -> Vectors:
        """From one row for each subsegment; `moments` [N, 2, 20] are those of `pool_cepstra`."""
        seconds = ((frames[:, 1] - frames[:, 0]) / FRAME_RATE).astype(np.float32)
        contiguous_indices = np.flatnonzero(frames[1:, 0] == frames[:-1, 1])
        spectra = _standardize_spectra(moments, seconds)
        joined = (
            embeddings if auxiliary is None else normalize_l2(np.hstack([embeddings, auxiliary]))
        )
        parts = (
            apply_wccn(joined, contiguous_indices, EMBEDDING_RIDGE),
            apply_wccn(spectra, contiguous_indices, SPECTRUM_RIDGE) * SPECTRUM_WEIGHT,
            microphones,
        )
        normalized = normalize_l2(np.hstack(parts, dtype=np.float32))
        return cls(
            seconds,
            seconds / _count_duplicates(normalized),
            embeddings,
            microphones,
            normalized,
            coverage=np.ones_like(seconds),
            auxiliary_embeddings=embeddings[:, :0] if auxiliary is None else auxiliary,
            levels=spectra[:, -1],
        )


def pool_embeddings(steps: Floats, frames: Ints) -> Floats:
    """The direction of the sum of each subsegment's vectors: [T / 8, D], [N, 2] -> [N, D]."""
    ranges = list_step_ranges(frames, len(steps))
    return normalize_l2(np.array([steps[rows].astype(np.float32).sum(axis=0) for rows in ranges]))


def list_step_ranges(frames: Ints, step_count: int) -> list[slice]:
    """Each subsegment's steps of 80 ms, at least one."""
    start = np.minimum((frames[:, 0] + STRIDE // 2) // STRIDE, step_count - 1)
    end = np.maximum((frames[:, 1] + STRIDE // 2) // STRIDE, start + 1)
    return list(map(slice, start.tolist(), end.tolist(), strict=True))


def _count_duplicates(vectors: Floats) -> Floats:
    """The number of rows within DUPLICATE_COSINE of each row, itself included: [N, D] -> [N]."""
    blocks = np.array_split(vectors, 1 + len(vectors) // 256)
    counts = [np.count_nonzero(block @ vectors.T > DUPLICATE_COSINE, axis=1) for block in blocks]
    return np.concatenate(counts).clip(1).astype(np.float32)


def pool_cepstra(cepstra: Floats, frames: Ints) -> Floats:
    """Mean and variance of each subsegment's loudest 60% of frames: [T, 20], [N, 2] -> [N, 2, 20].

    They capture what the network is invariant to: a speaker's position, microphone and level.
    """
    moments = np.empty((len(frames), 2, cepstra.shape[1]), np.float32)
    for row, (start, end) in enumerate(frames):
        segment = cepstra[start:end].astype(np.float32)
        loud_frames = segment[np.argsort(segment[:, -1], kind="stable")[len(segment) * 2 // 5 :]]
        moments[row] = loud_frames.mean(axis=0), loud_frames.var(axis=0)
    return moments


def _standardize_spectra(moments: Floats, seconds: Floats) -> Floats:
    """The mean cepstra as z-scores over all frames of the recording: [N, 2, 20] -> [N, 20]."""
    proportions = seconds / seconds.sum()
    means = moments[:, 0] - proportions @ moments[:, 0]
    spectra: Floats = means / np.sqrt(proportions @ (moments[:, 1] + means**2) + 1e-6)
    return spectra


def apply_wccn(vectors: Floats, contiguous_indices: Ints, ridge: float) -> Floats:
    """Within-class covariance normalization (WCCN) without labels: [N, D] -> unit [N, D].

    The covariance is that of the n differences x[i + 1] - x[i] at `contiguous_indices`. It is
    scaled to a mean eigenvalue of n / (n + D / 2), and `ridge` is added.
    """
    differences = vectors[contiguous_indices + 1] - vectors[contiguous_indices]
    dimension = vectors.shape[1]
    scatter = (differences.T @ differences).astype(np.float64)
    shrinkage = len(differences) / (len(differences) + dimension / 2)
    variances, axes = np.linalg.eigh(scatter * (shrinkage * dimension / (np.trace(scatter) + 1e-9)))
    return normalize_l2(vectors @ (axes / np.sqrt(variances + ridge)).astype(np.float32))
