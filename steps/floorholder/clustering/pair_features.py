"""The features of a pair of clusters, from which the back end decides that they are one speaker.

In a pair, cluster a has less speech than cluster b. W is a cluster's seconds.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from floorholder.clustering.subsegments import Subsegments
from floorholder.clustering.ward import sum_by_label
from floorholder.common.arrays import FRAME_RATE, Floats, Ints, normalize_l2

FEATURE_NAMES = (
    "cosine",  # see `voice_cosines`
    "smaller_brevity",  # 1 / sqrt(min(W, BREVITY_SECONDS))
    "larger_brevity",
    "same_local_speaker",  # proportion of the segmenter's windows that hold both
    "different_local_speakers",
    "transitions",  # proportion of a's transitions to other clusters that are to b
    "transitions_without_pause",  # proportion of those between a and b
    "time_separation",  # squared distance of the mean times, relative to their variances
    "rarity",  # 1 / (1 + W_a / (RARE_PROPORTION * total seconds))
    "ownership",  # of a
    # Few speakers have minutes, and a fit would memorise them by the next six. So those are
    # multiplied by 1 / (1 + W_a / CONTEXT_SECONDS), so that cosines decide long clusters.
    "level",  # of a, as a z-score
    "inverse_count",  # 1 / the number of clusters
    "margin",  # b's similarity to a, less that of the best other larger cluster
    "normalized_cosine",  # of `Vectors.normalized`, with the mean spectrum, less the cosine
    "log_total_minutes",
    "fisher_ratio",  # see `_compute_fisher_ratios`
    "cosine_by_length",  # (cosine - PIVOT_COSINE) * log(W_a): evidence grows with length
)
"""None depends on the embedding's size, and only cosines depend on the voice model. A stored back
end takes the first so many, so add new ones at the end."""
CONTEXT_SECONDS, PIVOT_COSINE = 15, 0.8
MAX_EVIDENCE_SECONDS, MAX_TOTAL_SECONDS = 240, 3600
"""They keep the features of any recording within the range that the back end was fitted on."""
BREVITY_SECONDS, RARE_PROPORTION, MAX_MARGIN = 40, 0.02, 0.5
MIN_PAUSE_FRAMES = FRAME_RATE // 10
PRIOR_COSINE, PRIOR_PAIRS, MAX_FISHER_RATIO = 0.45, 4, 2.0
"""The prior cosine within a speaker, its weight in pairs of 1 s, and the limit on the ratio."""
PRETRAINED_HALF_SECONDS = 1.0
"""See `voice_cosines`."""


@dataclass(frozen=True)
class ClusterStatistics:
    """Totals over each cluster's subsegments, so that merging clusters is adding rows."""

    labels: Ints
    """[N] the cluster of each subsegment."""
    transitions: Floats
    """[2, K, K] how often the two have consecutive subsegments: at all, and with no pause."""
    local_seconds: Floats
    """[K, windows, 3] seconds given to each local speaker."""
    seconds: Floats
    """[K] the sum of `Vectors.weights`."""
    squared_seconds: Floats
    embedded_seconds: Floats
    """[K] the seconds on which the voice model ran."""
    embeddings: Floats
    """[K, D] this and the others are sums of the rows of `Vectors`, weighted by seconds."""
    auxiliary_embeddings: Floats
    normalized: Floats
    microphones: Floats
    levels: Floats
    times: Floats
    """[K, 2] of time and its square, as a proportion of the recording."""

    @classmethod
    def from_labels(cls, subsegments: Subsegments, labels: Ints) -> ClusterStatistics:
        frames, vectors, votes = subsegments
        count, weights = labels.max() + 1, vectors.weights
        transitions = np.zeros((2, count, count), np.float32)
        np.add.at(transitions[0], (labels[:-1], labels[1:]), 1)
        gaps = frames[1:, 0] - frames[:-1, 1]
        np.add.at(transitions[1], (labels[:-1], labels[1:]), gaps < MIN_PAUSE_FRAMES)
        local_seconds = np.zeros((count, votes.window.max() + 1, 3), np.float32)
        np.add.at(local_seconds, (labels[votes.subsegment], votes.window), votes.seconds)
        times = (frames.mean(axis=1, keepdims=True) / frames.max()).astype(np.float32)
        rows = (
            vectors.embeddings * vectors.coverage[:, None],
            vectors.auxiliary_embeddings,
            vectors.normalized,
            vectors.microphones,
            vectors.levels[:, None],
            np.hstack([times, times**2]),
        )
        return cls(
            labels,
            transitions + transitions.mT,
            local_seconds,
            sum_by_label(labels, weights),
            sum_by_label(labels, weights**2),
            sum_by_label(labels, weights * vectors.coverage),
            *(sum_by_label(labels, matrix * weights[:, None]) for matrix in rows),
        )

    def __len__(self) -> int:
        return len(self.seconds)

    def merge_clusters(self, mapping: Ints) -> ClusterStatistics:
        """The statistics once each cluster k has become part of the cluster `mapping[k]`."""
        members = np.eye(mapping.max() + 1, dtype=np.float32)[mapping].T
        totals = (getattr(self, field.name) for field in fields(self)[2:])
        return ClusterStatistics(
            mapping[self.labels],
            members @ self.transitions @ members.T,
            *(np.tensordot(members, rows, 1) for rows in totals),
        )

    @cached_property
    def voice_cosines(self) -> Floats:
        """[K, K] of the embeddings, as long samples would have them.

        A pretrained model runs on only h seconds of a cluster, so the shipped network stands in:
        cosine = g * pretrained + (1 - g) * shipped, with
        g = h / (h + PRETRAINED_HALF_SECONDS) for the lesser h of the pair.
        """
        seconds = self.embedded_seconds
        cosines = _compute_cosines(self.embeddings, seconds)
        if not self.auxiliary_embeddings.size:
            return cosines
        weights = seconds / (seconds + PRETRAINED_HALF_SECONDS)
        auxiliary = _compute_cosines(self.auxiliary_embeddings, self.seconds)
        blended: Floats = auxiliary + np.minimum.outer(weights, weights) * (cosines - auxiliary)
        return blended

    @cached_property
    def similarities(self) -> Floats:
        """[K, K] for ranking pairs: both cosines, plus (same - different local speakers) / 2."""
        same, different = self._local_agreement
        similarities: Floats = self.voice_cosines + self._normalized_cosines
        similarities += (same - different) / 2
        return similarities

    @cached_property
    def ownership(self) -> Floats:
        """[K] the mean proportion that a cluster has of the local speakers in which it occurs."""
        local = self.local_seconds.reshape(len(self), -1)
        weighted_seconds = np.einsum("kl,kl->k", local, local / (local.sum(axis=0) + 1e-3))
        ownership: Floats = weighted_seconds / (local.sum(axis=1) + 1e-3)
        return ownership

    def compute_features(self, a: Ints, b: Ints) -> Floats:
        """[M, len(FEATURE_NAMES)] for the pairs of the smaller clusters `a` and the larger `b`."""
        seconds, total = self.seconds, self.seconds.sum()
        inverse_root_seconds = 1 / np.sqrt(seconds.clip(0.3, BREVITY_SECONDS))
        transitions, without_pause = self.transitions
        to_others = transitions.sum(axis=1) - transitions.diagonal()
        means, squares = self.times.T / seconds
        distances, variances = (means[a] - means[b]) ** 2, (squares - means**2).clip(0)
        competitor_scores = np.where(seconds > seconds[a, None], self.similarities[a], -np.inf)
        competitor_scores[np.arange(len(a)), b] = -np.inf
        cosines = self.voice_cosines[a, b]
        context = (
            self.levels[a, 0] / seconds[a],
            np.full(len(a), 1 / len(self)),
            (self.similarities[a, b] - competitor_scores.max(axis=1)).clip(-MAX_MARGIN, MAX_MARGIN),
            self._normalized_cosines[a, b] - cosines,
            np.full(len(a), np.log(min(float(total), MAX_TOTAL_SECONDS) / 60)),
            self._compute_fisher_ratios(a, b),
        )
        columns = (
            cosines,
            inverse_root_seconds[a],
            inverse_root_seconds[b],
            *self._local_agreement[:, a, b],
            transitions[a, b] / (to_others[a] + 4),
            without_pause[a, b] / (transitions[a, b] + 2),
            distances / (distances + 2 * (variances[a] + variances[b]) + 1e-3),
            1 / (1 + seconds[a] / (RARE_PROPORTION * total)),
            self.ownership[a],
            *np.array(context) / (1 + seconds[a] / CONTEXT_SECONDS),
            (cosines - PIVOT_COSINE) * np.log(seconds[a].clip(1, MAX_EVIDENCE_SECONDS)),
        )
        return np.array(columns, np.float32).T

    def _compute_fisher_ratios(self, a: Ints, b: Ints) -> Floats:
        """[M] (w - x) / (1 - w), the squared distance of the means over the variance within.

        x is the mean cosine between the subsegments of a and b, and w that within each, shrunk
        towards PRIOR_COSINE. They are the shipped network's, if a pretrained model has sampled.
        """
        sums = self.auxiliary_embeddings if self.auxiliary_embeddings.size else self.embeddings
        products, seconds = sums @ sums.T, self.seconds
        within = products.diagonal() - self.squared_seconds + PRIOR_PAIRS * PRIOR_COSINE
        within /= seconds**2 - self.squared_seconds + PRIOR_PAIRS
        pooled, between = (within[a] + within[b]) / 2, products[a, b] / (seconds[a] * seconds[b])
        return np.asarray(((pooled - between) / (1 - pooled).clip(0.01)).clip(0, MAX_FISHER_RATIO))

    @cached_property
    def _normalized_cosines(self) -> Floats:
        return _compute_cosines(self.normalized, self.seconds)

    @cached_property
    def _local_agreement(self) -> Floats:
        """[2, K, K] proportion of the windows with both as one local speaker, and as two."""
        proportions = self.local_seconds / (
            np.einsum("kwl->kw", self.local_seconds)[:, :, None] + 0.5
        )
        flat, presence = proportions.reshape(len(self), -1), np.einsum("kwl->kw", proportions)
        same, both = flat @ flat.T, presence @ presence.T
        return np.array([same / (both + 2), (both - same) / (both + 2)])


def _compute_cosines(sums: Floats, seconds: Floats) -> Floats:
    """[K, K] cos(S_a, S_b) * sqrt((1 + 1 / W_a) (1 + 1 / W_b)).

    That undoes the attenuation by noise, if one second's embedding is half signal and half noise.
    """
    directions = normalize_l2(sums) * np.sqrt(1 + 1 / seconds.clip(0.01))[:, None]
    cosines: Floats = directions @ directions.T
    return cosines
