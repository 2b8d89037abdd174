"""What the report proposes to check: uncertain turns, and similar speakers and turns."""

from collections.abc import Sequence

import numpy as np

from floorholder.common.arrays import Bools, Floats, Ints
from floorholder.datatypes.diarization import Diarization
from floorholder.naming.span_embeddings import sum_turn_embeddings
from floorholder.turns import Turn, is_corrected, speakers_of

MIN_REVIEW_SECONDS = 0.5
"""A listener cannot identify the speaker of a shorter turn."""
MAX_COUNTED_SECONDS = 10.0
"""Otherwise monologues would fill the list, although their uncertainty is mostly in pauses."""
MAX_REVIEW_COUNT = 50
MAX_SIMILAR_COUNT = 40
TWO_MEANS_ITERATIONS = 3
_SEEDS_PER_BLOCK = 256


def rank_turns_for_review(turns: Sequence[Turn]) -> list[int]:
    """The indices of unchecked turns, by expected error: (1 - confidence) * seconds."""
    errors = {
        index: (1 - turn.confidence) * min(turn.end - turn.start, MAX_COUNTED_SECONDS)
        for index, turn in enumerate(turns)
        if turn.confidence is not None
        and not is_corrected(turn)
        and turn.end - turn.start >= MIN_REVIEW_SECONDS
    }
    return sorted(errors, key=errors.__getitem__, reverse=True)[:MAX_REVIEW_COUNT]


def find_similar_turns(turns: Sequence[Turn], span_embeddings: Floats) -> list[list[int]]:
    """For each turn, the same speaker's turns that go with it if it is somebody else's.

    They are indices, the most similar first. The page gets these lists, and no embedding.
    """
    sums, seconds = sum_turn_embeddings(turns, span_embeddings)
    similar: list[list[int]] = [[] for _ in turns]
    for name in speakers_of(turns):
        indices = np.flatnonzero([turn.speaker == name for turn in turns] & (seconds > 0))
        for first in range(0, len(indices), _SEEDS_PER_BLOCK):
            seeds = np.arange(first, min(first + _SEEDS_PER_BLOCK, len(indices)))
            for seed, margins in zip(seeds, _split_from_seeds(sums[indices], seeds), strict=True):
                order = np.argsort(-margins, stable=True)[:MAX_SIMILAR_COUNT]
                similar[indices[seed]] = indices[order[margins[order] > 0]].tolist()
    return similar


def _split_from_seeds(sums: Floats, seeds: Ints) -> Floats:
    """Spherical 2-means on `sums` [N, D], started from each seed against the rest: [seeds, N].

    The result is cos(turn, seed's cluster) - cos(turn, other cluster). Each turn is left out of
    the centroid that it is compared with.
    """
    is_seed = seeds[:, None] == np.arange(len(sums))
    is_member, squares = is_seed, np.einsum("nd,nd->n", sums, sums)

    def compute_cosines(members: Bools) -> Floats:
        centroids = members @ sums
        products = centroids @ sums.T
        lengths = np.einsum("sd,sd->s", centroids, centroids)[:, None]
        lengths = lengths - members * (2 * products - squares)
        cosines = (products - members * squares) / np.sqrt((lengths * squares).clip(1e-6))
        return np.asarray(np.where(members.sum(axis=1, keepdims=True) > members, cosines, 0))

    for _ in range(TWO_MEANS_ITERATIONS):
        margins = compute_cosines(is_member) - compute_cosines(~is_member)
        is_member = is_seed | (margins > 0)
    return np.asarray(margins * ~is_seed)


def find_most_similar_speakers(diarization: Diarization) -> list[str]:
    """The two whose embeddings are nearest, the one with more talk time first; or none."""
    names, embeddings = diarization.speaker_names, diarization.embeddings
    if len(names) > 2 and embeddings.size:
        cosines = np.where(np.eye(len(names)), -np.inf, embeddings @ embeddings.T)
        names = [names[index] for index in np.unravel_index(cosines.argmax(), cosines.shape)]

    def compute_talk_time(name: str) -> float:
        return sum(turn.end - turn.start for turn in diarization.turns if turn.speaker == name)

    return sorted(names, key=compute_talk_time, reverse=True) if len(names) == 2 else []
