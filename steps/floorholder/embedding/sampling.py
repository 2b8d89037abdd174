"""Run a slow voice model on a sample of a chunk's segments, and interpolate the others.

The cosines of the shipped network's embeddings are the kernel K of a Gaussian process, which both
selects the sample and interpolates.
"""

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints, normalize_l2
from floorholder.embedding.extractor import EmbeddingExtractor, Excerpt

NOISE_VARIANCE = 2.0
"""A segment of n steps has the observation noise NOISE_VARIANCE / n."""
MAX_INTERPOLATED_NORM = 0.95
"""The model's own vectors have norm 1, so the norm identifies the interpolated ones."""


def embed_sample(
    model: EmbeddingExtractor,
    excerpt: Excerpt,
    auxiliary_embeddings: Floats,
    single_speaker: Floats,
    max_segments: int | None,
) -> tuple[Floats, Floats]:
    """The model's vectors [steps, D], and `auxiliary_embeddings` scaled to a mean norm near 1.

    `auxiliary_embeddings` [steps, E] and the probabilities `single_speaker` [steps] are the shipped
    network's. The model runs on `max_segments` segments S, or on all if that is None. The others
    get the posterior mean K[:, S] (K[S, S] + noise)^-1 Y[S].
    """
    segments = [slice(*segment) for segment in excerpt.stretches()]
    if not segments:
        return model(excerpt), 0 * auxiliary_embeddings
    step_counts = np.array([segment.stop - segment.start for segment in segments])
    sums = np.array([auxiliary_embeddings[segment].sum(axis=0) for segment in segments])
    kernel = normalize_l2(sums) @ normalize_l2(sums).T
    purity = np.array([single_speaker[segment].mean() for segment in segments])
    sampled_indices = select_segments(kernel, step_counts, purity, max_segments or len(step_counts))
    spans = [(segments[index].start, segments[index].stop) for index in sorted(sampled_indices)]
    vectors = model(excerpt._replace(stretches=lambda: spans))
    sampled_vectors = vectors[[segments[index].start for index in sampled_indices]]
    covariance = kernel[np.ix_(sampled_indices, sampled_indices)] + np.diag(
        NOISE_VARIANCE / step_counts[sampled_indices]
    )
    # A segment unlike all sampled ones gets a small norm, and so a small weight.
    interpolated = kernel[:, sampled_indices] @ np.linalg.solve(covariance, sampled_vectors)
    norms = np.linalg.norm(interpolated, axis=1, keepdims=True)
    interpolated /= np.maximum(norms / MAX_INTERPOLATED_NORM, 1)
    for index in np.setdiff1d(np.arange(len(step_counts)), sampled_indices):
        vectors[segments[index]] = interpolated[index]
    return vectors, auxiliary_embeddings * np.float32(
        step_counts.sum() / (np.linalg.norm(sums, axis=1).sum() + 1e-9)
    )


def find_embedded_steps(vectors: Floats) -> Bools:
    """Which of `embed_sample`'s vectors [steps, D] the model gave, and are not interpolated."""
    squared_norms: Floats = np.einsum("td,td->t", vectors, vectors, dtype=np.float32)
    # The limit lies between its own square and 1, which leaves room for float16's rounding.
    return squared_norms > MAX_INTERPOLATED_NORM


def select_segments(kernel: Floats, step_counts: Ints, purity: Floats, max_segments: int) -> Ints:
    """Greedy selection by variance reduction: [N, N], [N], [N] -> [max_segments].

    The gain of segment j is purity_j * sum_i n_i K_ij^2 / (K_jj + NOISE_VARIANCE / n_j), where n is
    `step_counts` and `purity` the mean probability of a single speaker.
    """
    selected: list[int] = []
    for _ in range(min(max_segments, len(step_counts))):
        variances = kernel.diagonal() + NOISE_VARIANCE / step_counts
        gains = step_counts @ kernel**2 / variances * purity
        gains[selected] = -1
        selected.append(best := int(gains.argmax()))
        kernel = kernel - np.outer(kernel[best], kernel[best]) / variances[best]
    return np.array(selected)
