"""The default system's sources of speaker scores. Their weighted sum is EM's `EmissionModel`.

Speaker models are estimated with the frame weights `single_speaker` [T], the probability of exactly
one speaker. A frame is largely held out of the model that scores it, or EM would keep its initial
errors. A step is STRIDE = 8 frames, and has one embedding.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from floorholder.common.arrays import (
    FRAME_RATE,
    STRIDE,
    Bools,
    Floats,
    normalize_l2,
    split_into_blocks,
)
from floorholder.hmm.gmm import compute_component_posteriors, fit_gmm
from floorholder.segmentation.windows import POWERSET_MEMBERS, Windows

BLOCK_STEPS = 64
"""Steps in a held-out block: about 5 s."""
SELF_WEIGHT = 0.5
"""A block's weight in the means that score it. Above 0 for a speaker who occurs only there."""
RIDGE = 0.1
"""Regularizes the regression where two speakers' means are nearly collinear."""
MARGIN_STEPS = 6
"""Steps over which one margin is averaged: 0.48 s, as closer embeddings are correlated."""
PRIOR_BLOCKS, PRIOR_MARGIN, PRIOR_VARIANCE = 4, 0.3, 0.02
"""The prior on the margin: its weight in blocks of MARGIN_STEPS, its mean and its variance."""
LLR_DIVISOR = 16
"""Makes the LLR scale about 1 on far-field audio. The back end fits the remaining factor."""
_MAX_MARGIN_BLOCKS, _BLOCKS_PER_BATCH = 2000, 32

COMPONENT_COUNT, FOLD_COUNT = 16, 3
"""Few components, so that seconds of speech adapt most of them. Folds alternate every 5 s."""
RELEVANCE_FACTOR = 30.0
"""Of MAP adaptation: the frame count at which a speaker's mean and the UBM's weigh the same."""
MAX_LLR = 6.0
"""The limit on a frame's log-likelihood ratio (LLR), so that no outlier dominates."""

ACTIVITY_FLOOR = 0.25
"""Added before the log, which limits the penalty for disagreeing with the segmenter."""
EXCLUSION_WEIGHT = 0.8
"""1 would forbid two local speakers of one window to be the same speaker."""


class Evidence(Protocol):
    def add_scores(self, totals: Floats, weight: float, posteriors: Floats) -> None:
        """Refit to `posteriors` [T, P], and add `weight` times the log scores to `totals`.

        In place, because the scores [T, P] of a long recording dominate peak memory.
        """


class WeightedEmissions:
    """The weighted sum of several `Evidence` sources."""

    def __init__(
        self, sources: Sequence[tuple[float, Evidence]], is_voiced: Bools | None = None
    ) -> None:
        """Frames outside `is_voiced` [T] score 0, so that only the transitions decide them."""
        self._is_voiced = is_voiced
        self._sources = [(weight, source) for weight, source in sources if weight]

    def reestimate_scores(self, posteriors: Floats) -> Floats:
        totals = np.zeros(posteriors.shape, np.float32)
        for weight, source in self._sources:
            source.add_scores(totals, weight, posteriors)
        if self._is_voiced is not None:
            totals *= self._is_voiced[:, None]
        return totals


class TalkTimePrior:
    """A prior, log((n_p + 1 s) / max_q (n_q + 1 s)), where n_p is speaker p's speech time.

    Without it, speakers with little speech attract the ambiguous frames.
    """

    def add_scores(self, totals: Floats, weight: float, posteriors: Floats) -> None:
        totals += weight * compute_talk_time_prior(np.einsum("tp->p", posteriors, dtype=np.float32))


def compute_talk_time_prior(frame_counts: Floats) -> Floats:
    """[P] -> [P]."""
    smoothed = frame_counts + FRAME_RATE
    log_prior: Floats = np.log(smoothed / smoothed.max())
    return log_prior


class VectorEvidence:
    """Scores of vectors [T / 8, D]: speaker embeddings or channel features.

        score = x F^T / mean |x|,  F = the unit rows of (M M^T + RIDGE I)^-1 M

    M [P, D] holds the speakers' unit mean vectors, with x's block weighted by SELF_WEIGHT.
    """

    def __init__(self, vectors: Floats, single_speaker: Floats) -> None:
        self._vectors, self._single_speaker = vectors, single_speaker
        weights = split_into_blocks(single_speaker[:, None], STRIDE).mean(axis=(1, 2))
        norms = np.concatenate(
            [np.linalg.norm(batch, axis=1) for batch in _iterate_batches(vectors)]
        )
        self._scale = weights.sum() / (weights @ norms + 1e-9)

    def compute_voiceprints(self, posteriors: Floats) -> Floats:
        """[T, P] -> [P, D]."""
        return normalize_l2(self._sum_vectors(self._compute_step_weights(posteriors)))

    def add_scores(self, totals: Floats, weight: float, posteriors: Floats) -> None:
        scores = weight * self._compute_scores(posteriors)
        for frames in (totals[offset::STRIDE] for offset in range(STRIDE)):
            frames += scores[: len(frames)]

    def _compute_scores(self, posteriors: Floats) -> Floats:
        """[T, P] -> [T / 8, P]."""
        step_weights = self._compute_step_weights(posteriors)
        sums = self._sum_vectors(step_weights)
        scores: list[Floats] = []
        for batch in zip(
            _iterate_batches(self._vectors), _iterate_batches(step_weights), strict=True
        ):
            vectors, block_weights = (split_into_blocks(matrix, BLOCK_STEPS) for matrix in batch)
            means = normalize_l2(sums - (1 - SELF_WEIGHT) * (block_weights.mT @ vectors))
            filters = compute_speaker_filters(means) * self._scale
            scores.extend(vectors @ filters.mT)
        return np.concatenate(scores)[: len(step_weights)]

    def _sum_vectors(self, step_weights: Floats) -> Floats:
        """The weighted sum of each speaker's vectors: [T / 8, P] -> [P, D]."""
        pairs = zip(_iterate_batches(step_weights), _iterate_batches(self._vectors), strict=True)
        return np.asarray(np.sum([weights.T @ vectors for weights, vectors in pairs], axis=0))

    def _compute_step_weights(self, posteriors: Floats) -> Floats:
        """The probability that each speaker is the only one active: [T, P] -> [T / 8, P]."""
        # A vector's receptive field is much longer than a step, so the center frame suffices.
        center_frames = np.minimum(
            STRIDE * np.arange(len(self._vectors)) + STRIDE // 2, len(self._single_speaker) - 1
        )
        step_weights = (
            posteriors.take(center_frames, axis=0) * self._single_speaker[center_frames, None]
        )
        return step_weights.astype(np.float32, copy=False)


def compute_speaker_filters(means: Floats) -> Floats:
    """F of `VectorEvidence`, from the unit `means`: [..., P, D] -> [..., P, D].

    An overlap's vector is a sum. Unlike cosines, a regression on all the means keeps the speaker
    most similar to the dominant one from scoring as the second.
    """
    ridge = RIDGE * np.eye(means.shape[-2], dtype=np.float32)
    return normalize_l2(np.linalg.inv(means @ means.mT + ridge) @ means)


class EmbeddingEvidence(VectorEvidence):
    """`VectorEvidence`, scaled by how well the embeddings separate this recording's speakers."""

    def _compute_scores(self, posteriors: Floats) -> Floats:
        scores = super()._compute_scores(posteriors)
        return scores * estimate_llr_scale(scores, self._compute_step_weights(posteriors))


def estimate_llr_scale(scores: Floats, step_weights: Floats) -> float:
    """The factor from `scores` [T / 8, P] to LLRs: max(2 mean / variance / LLR_DIVISOR, 1).

    The moments are those of the margin, the active speaker's score less another's, taken as
    Gaussian. `step_weights` [T / 8, P] mark the active speaker. Wrong labels also reduce the
    margin, just when the scores must correct them, hence the floor of 1.
    """
    subsample = slice(None, None, 1 + len(scores) // (MARGIN_STEPS * _MAX_MARGIN_BLOCKS))
    score_blocks, step_weights = (
        split_into_blocks(matrix, MARGIN_STEPS)[subsample]
        for matrix in (scores, step_weights.clip(0, 1))
    )
    sums, occupancy = score_blocks.transpose(0, 2, 1) @ step_weights, step_weights.sum(axis=1)
    means = sums / (occupancy[:, None] + 1e-6)  # [blocks, scored speaker, active speaker]
    margins = means.diagonal(axis1=1, axis2=2)[:, None] - means
    weights = occupancy[:, None] * (occupancy.sum(axis=0)[:, None] * (1 - np.eye(scores.shape[1])))
    weights *= occupancy.sum() / MARGIN_STEPS / (weights.sum() + 1e-9)
    total_weight = weights.sum() + PRIOR_BLOCKS
    mean_margin = ((weights * margins).sum() + PRIOR_BLOCKS * PRIOR_MARGIN) / total_weight
    variance = (
        (weights * (margins - mean_margin) ** 2).sum() + PRIOR_BLOCKS * PRIOR_VARIANCE
    ) / total_weight
    return max(float(2 * mean_margin / variance / LLR_DIVISOR), 1)


def _iterate_batches(rows: Floats) -> Iterator[Floats]:
    """Yield `rows` as float32, _BLOCKS_PER_BATCH blocks at a time."""
    size = BLOCK_STEPS * _BLOCKS_PER_BATCH
    return (rows[start : start + size].astype(np.float32) for start in range(0, len(rows), size))


class AdaptedGmmEvidence:
    """GMM-UBM scores: the recording's GMM with MAP-adapted means (equations 15 and 16).

        LLR = x . d - |d|^2 / 2,  d = sum_t w_t x_t / (sum_t w_t + RELEVANCE_FACTOR)

    x is a frame's z-score in its top component, w the speaker's frame weight, and t runs over that
    component's frames in the other folds.
    """

    def __init__(self, cepstra: Floats, single_speaker: Floats, is_speech: Bools) -> None:
        """Only the frames in `is_speech` [T] are scored."""
        self._cepstra, self._single_speaker = cepstra, single_speaker
        training_frames = np.flatnonzero(single_speaker >= single_speaker.max() / 2)
        sample = cepstra[training_frames[:: 1 + len(training_frames) // 6000]].astype(np.float32)
        mean, deviation = sample.mean(axis=0), sample.std(axis=0) + 1e-3
        gmm = fit_gmm((sample - mean) / deviation, COMPONENT_COUNT, iterations=3)
        self._means = (mean + gmm.means * deviation).astype(np.float32)
        self._scales = (1 / (np.sqrt(gmm.variances) * deviation)).astype(np.float32)
        frames = np.flatnonzero(is_speech).astype(np.int32)
        best_components = np.concatenate(
            [
                compute_component_posteriors(
                    gmm, (cepstra.take(batch, 0) - mean) / deviation
                ).argmax(axis=1)
                for batch in np.array_split(frames, 1 + len(frames) // 8192)
            ]
        )
        fold_indices = frames // (5 * FRAME_RATE) % FOLD_COUNT
        folds = (best_components * FOLD_COUNT + fold_indices).astype(np.uint8)
        ends = np.bincount(folds, minlength=FOLD_COUNT * len(self._means)).cumsum()
        self._fold_frames = np.split(frames[np.argsort(folds, kind="stable")], ends[:-1])

    def add_scores(self, totals: Floats, weight: float, posteriors: Floats) -> None:
        for component, (mean, scale) in enumerate(zip(self._means, self._scales, strict=True)):
            folds = self._fold_frames[FOLD_COUNT * component : FOLD_COUNT * (component + 1)]
            offsets = [((self._cepstra.take(f, 0) - mean) * scale).clip(-3, 3) for f in folds]
            weights = [posteriors.take(f, 0) * self._single_speaker[f, None] for f in folds]
            sums = np.array([w.T @ x for w, x in zip(weights, offsets, strict=True)])
            counts = np.array([w.sum(axis=0) for w in weights])[:, :, None]
            shifts = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts + RELEVANCE_FACTOR)
            for fold, offset, shift in zip(folds, offsets, shifts, strict=True):
                llrs = offset @ shift.T - (shift**2).sum(axis=1) / 2
                totals[fold] = totals.take(fold, 0) + weight * llrs.clip(-MAX_LLR, MAX_LLR)


class LocalSpeakerEvidence:
    """log(sum_l a_l A_lp + ACTIVITY_FLOOR), averaged over the segmenter's windows.

    a_l is local speaker l's activity, and A its soft assignment to the speakers p, by
    co-occurrence. A local speaker that merges two speakers scores both equally.
    """

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        frames = (
            np.array([np.einsum("fc->c", classes) for _, classes in windows]) @ POWERSET_MEMBERS
        )[:, :, None]
        self._presence = frames / (frames + FRAME_RATE / 2)

    def add_scores(self, totals: Floats, weight: float, posteriors: Floats) -> None:
        windows = self._windows
        cooccurrence = np.array([classes.T @ posteriors[frames] for frames, classes in windows])
        single, (ab, ac, bc) = cooccurrence[:, 1:4], cooccurrence[:, 4:].transpose(1, 0, 2)
        assignment = np.zeros_like(single)  # [W, 3, P]
        for _ in range(3):
            # An overlap counts for the speakers to whom the other local speaker is not assigned.
            a, b, c = 1 - assignment.transpose(1, 0, 2)
            frames = single + np.stack([ab * b + ac * c, ab * a + bc * c, ac * a + bc * b], axis=1)
            # The local speakers of one window are mostly different speakers.
            claimed = assignment * self._presence
            claimed_by_others = claimed.sum(axis=1, keepdims=True) - claimed
            frames = frames * np.maximum(1 - EXCLUSION_WEIGHT * claimed_by_others, 0.01) + 1
            assignment = frames / frames.sum(axis=2, keepdims=True)
        for (span, classes), by_class in zip(windows, POWERSET_MEMBERS @ assignment, strict=True):
            frame_weights = weight * windows.compute_weights(span)[:, None]
            totals[span] += frame_weights * np.log(classes @ by_class + ACTIVITY_FLOOR)
