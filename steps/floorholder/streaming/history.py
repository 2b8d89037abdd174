"""The subsegments that a stream retains for clustering. Their number is bounded."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from floorholder.clustering.subsegments import Subsegments, Votes, count_local_speaker_votes
from floorholder.clustering.vectors import Vectors, list_step_ranges, pool_cepstra, pool_embeddings
from floorholder.common.arrays import FRAME_RATE, STRIDE, Floats, Ints
from floorholder.embedding.extractor import EmbeddingExtractor, Excerpt
from floorholder.segmentation.windows import Windows
from floorholder.streaming.front_end import Window

MAX_RECORDS = 320
"""About 6 minutes of speech. It bounds the time of one clustering."""
PROTECTED_RECORDS = 40
"""The most recent records are never evicted, so that a new speaker can form a cluster."""
EVICTION_BLOCK_FRAMES = 10 * FRAME_RATE
"""Records are evicted by blocks, as WCCN and the back end compare adjacent subsegments."""


@dataclass
class SubsegmentRecord:
    start_frame: int
    end_frame: int
    network_embedding: Floats
    """[E] the shipped network's unit vector."""
    embedding: Floats
    """[D] the voice model's."""
    moments: Floats
    """[2, 20] of `pool_cepstra`."""
    levels: Floats
    """[steps * 8, C] dB in each channel; no rows if the channels are mixed."""
    label_frames: Counter[str] = field(default_factory=Counter)
    """The frames of it that were output under each label."""
    votes: list[tuple[int, Floats]] = field(default_factory=list)
    """Each completed window's index, and its seconds for each local speaker, [3]."""


def create_records(
    frames: Ints, window: Window, extractor: EmbeddingExtractor | None
) -> list[SubsegmentRecord]:
    """`frames` [N, 2] are relative to `window`. Without `extractor`, the shipped network serves."""
    features = window.features
    step_ranges = list_step_ranges(frames, len(features.embeddings))
    embeddings = network_embeddings = pool_embeddings(features.embeddings, frames)
    if extractor:
        segments = [(steps.start, steps.stop) for steps in step_ranges]
        excerpt = Excerpt(window.samples, window.power, lambda: segments)
        embeddings = pool_embeddings(extractor(excerpt), frames)
    moments = pool_cepstra(features.cepstra, frames)
    levels = features.levels
    if len(levels):
        levels = np.pad(
            levels, ((0, len(features.embeddings) * STRIDE - len(levels)), (0, 0)), "edge"
        )
    return [
        SubsegmentRecord(
            window.start_frame + start,
            window.start_frame + end,
            network_embeddings[index],
            embeddings[index],
            moments[index],
            levels[steps.start * STRIDE : steps.stop * STRIDE].copy(),
        )
        for index, ((start, end), steps) in enumerate(
            zip(frames.tolist(), step_ranges, strict=True)
        )
    ]


class SubsegmentHistory:
    """`records` are in order of time. A voting window's votes become final at the next one."""

    def __init__(self) -> None:
        self.records: list[SubsegmentRecord] = []
        self._voting_window: Window | None = None
        self._window_index = 0

    def add_voting_window(self, window: Window) -> None:
        if self._voting_window:
            for index, seconds in _count_votes(self.records, self._voting_window):
                self.records[index].votes.append((self._window_index, seconds))
        self._voting_window = window
        self._window_index += 1

    def build_subsegments(
        self,
        records: Sequence[SubsegmentRecord],
        window: Window,
        microphones: Floats,
        with_auxiliary: bool,
    ) -> Subsegments:
        """`records` are the retained ones, then the provisional ones of the current `window`."""
        frames = _get_frames(records)
        network_embeddings = np.array([record.network_embedding for record in records])
        vectors = Vectors.from_pooled(
            frames,
            np.array([record.embedding for record in records]),
            np.array([record.moments for record in records]),
            microphones,
            network_embeddings if with_auxiliary else None,
        )
        votes = [
            (window_index, index, seconds)
            for index, record in enumerate(records)
            for window_index, seconds in record.votes
        ]
        pending_windows = [self._voting_window, None if window.is_voting else window]
        for offset, pending in enumerate(filter(None, pending_windows)):
            window_index = self._window_index + offset
            votes += [(window_index, *vote) for vote in _count_votes(records, pending)]
        window_indices, indices, seconds = zip(
            *sorted(votes, key=lambda vote: vote[:2]), strict=True
        )
        dense_indices = np.unique(window_indices, return_inverse=True)[1]
        return Subsegments(
            frames, vectors, Votes(np.array(indices), dense_indices, np.array(seconds))
        )

    def evict_records(self, clusters: Ints) -> None:
        """Reduce the largest of the records' `clusters` to a sample that is uniform over time."""
        candidates = clusters[: max(len(self.records) - PROTECTED_RECORDS, 0)]
        while len(self.records) > MAX_RECORDS:
            members = np.flatnonzero(candidates == np.bincount(candidates).argmax()).tolist()
            index = max(members, key=lambda member: _hash_block(self.records[member]))
            candidates = np.delete(candidates, index)
            del self.records[index]


def _hash_block(record: SubsegmentRecord) -> int:
    """A pseudorandom priority, so that the retained blocks are a reservoir sample."""
    return zlib.crc32((record.start_frame // EVICTION_BLOCK_FRAMES).to_bytes(8))


def _get_frames(records: Sequence[SubsegmentRecord]) -> Ints:
    frames = [(record.start_frame, record.end_frame) for record in records]
    return np.array(frames, np.int64).reshape(-1, 2)


def _count_votes(records: Sequence[SubsegmentRecord], window: Window) -> list[tuple[int, Floats]]:
    """The index of each record in `window`, and its seconds for each local speaker."""
    windows = Windows(window.features.segmenter, window.features.num_samples)
    votes = count_local_speaker_votes(_get_frames(records) - window.start_frame, windows)
    return list(zip(votes.subsegment.tolist(), votes.seconds, strict=True))
