"""Gaussian mixtures with diagonal covariances, as float32 matrix products over blocks of frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from floorholder.common.arrays import Floats

VARIANCE_FLOOR = 0.01
"""Relative to the unit variance of standardized frames."""
_BLOCK_FRAMES = 4096
_MAX_INITIALIZATION_FRAMES = 10000
_MIN_OCCUPANCY = 1e-3


@dataclass(frozen=True)
class Gmm:
    """weights [C], means [C, D] and variances [C, D]."""

    weights: Floats
    means: Floats
    variances: Floats


def standardize_frames(frames: Floats) -> Floats:
    """Mean and variance normalization of [T, D], which `VARIANCE_FLOOR` and float32 require."""
    centered: Floats = frames - frames.mean(axis=0, dtype=np.float64).astype(np.float32)
    variance = np.einsum("td,td->d", centered, centered, dtype=np.float64) / len(frames)
    centered /= np.sqrt(variance + 1e-8).astype(np.float32)
    return centered


def initialize_gmm(frames: Floats, components: int) -> Gmm:
    """Deterministic initialization: repeatedly split the cell of greatest scatter.

    Each split is across the cell's principal axis. Too few distinct frames give fewer `components`.
    """
    cells = [frames[:: 1 + len(frames) // _MAX_INITIALIZATION_FRAMES].astype(np.float64)]
    scatters = [len(cells[0]) * cells[0].var(axis=0).sum()]
    while len(cells) < components and max(scatters) > 1e-6:
        largest = int(np.argmax(scatters))
        cell = cells.pop(largest)
        del scatters[largest]
        centered = cell - cell.mean(axis=0)
        is_positive = centered @ np.linalg.eigh(centered.T @ centered)[1][:, -1] > 0
        for half in cell[is_positive], cell[~is_positive]:
            cells.append(half)
            scatters.append(len(half) * half.var(axis=0).sum())
    sizes = np.array([len(cell) for cell in cells])
    variances = np.maximum([cell.var(axis=0) for cell in cells], VARIANCE_FLOOR)
    return Gmm(sizes / sizes.sum(), np.array([cell.mean(axis=0) for cell in cells]), variances)


def fit_gmm(frames: Floats, components: int, iterations: int) -> Gmm:
    """Maximum-likelihood GMM of `frames` [T, D], T > 0."""
    gmm = initialize_gmm(frames, components)
    for _ in range(iterations):
        gmm = update_gmm(gmm, frames)
    return gmm


def update_gmm(gmm: Gmm, frames: Floats, weights: Floats | None = None) -> Gmm:
    """One EM step on frames [T, D], each counted with its weight [T] (equations 15 and 16).

    A component that is given no frames keeps its mean and variance.
    """
    dimensions = frames.shape[1]
    moments = np.zeros((len(gmm.weights), 2 * dimensions + 1))
    for block, statistics, densities, _ in _iterate_densities(gmm, frames):
        densities *= (1 if weights is None else weights[block]) / densities.sum(axis=0)
        moments += densities @ statistics
    occupancy = moments[:, -1:]
    if occupancy.sum() < _MIN_OCCUPANCY:
        return gmm
    is_occupied = occupancy > _MIN_OCCUPANCY
    means, squares = np.hsplit(moments[:, :-1] / np.maximum(occupancy, _MIN_OCCUPANCY), 2)
    return Gmm(
        np.maximum(occupancy[:, 0] / occupancy.sum(), 1e-10),
        np.where(is_occupied, means, gmm.means),
        np.where(is_occupied, np.maximum(squares - means**2, VARIANCE_FLOOR), gmm.variances),
    )


def compute_log_likelihoods(gmm: Gmm, frames: Floats) -> Floats:
    """log p(frame): [T, D] -> [T]."""
    result = np.empty(len(frames), dtype=np.float32)
    for block, _, densities, log_scale in _iterate_densities(gmm, frames):
        result[block] = log_scale + np.log(densities.sum(axis=0))
    return result


def compute_component_posteriors(gmm: Gmm, frames: Floats) -> Floats:
    """p(component | frame): [T, D] -> [T, C]."""
    result = np.empty((len(frames), len(gmm.weights)), dtype=np.float32)
    for block, _, densities, _ in _iterate_densities(gmm, frames):
        result[block] = (densities / densities.sum(axis=0)).T
    return result


def _iterate_densities(gmm: Gmm, frames: Floats) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
    """Yield four values for each block of B frames.

    Its slice; its sufficient statistics (x, x^2, 1) [B, 2D + 1]; the weighted component densities
    [C, B], divided by each frame's maximum; and the log of that maximum [B].
    """
    precisions = 1 / gmm.variances
    offsets = np.log(2 * np.pi * gmm.variances) + gmm.means**2 * precisions
    natural_parameters = np.column_stack(
        [gmm.means * precisions, -precisions / 2, np.log(gmm.weights) - offsets.sum(axis=1) / 2]
    ).astype(np.float32)
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        x = frames[block]
        statistics = np.hstack([x, x * x, np.ones_like(x[:, :1])], dtype=np.float32)
        log_densities = natural_parameters @ statistics.T
        max_log_density = log_densities.max(axis=0)
        log_densities -= max_log_density
        # The floor keeps later products clear of denormal numbers, which are very slow.
        np.maximum(log_densities, -40, out=log_densities)
        yield block, statistics, np.exp(log_densities, out=log_densities), max_log_density
