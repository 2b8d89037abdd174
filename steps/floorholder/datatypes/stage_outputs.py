"""The output of each stage.

Every array is a float32 matrix, so the recipe can keep any of them as ark/scp without knowing
what it means, and reads back exactly what `floorholder diarize` holds in memory. Only the
largest features may be held as float16, which their users widen before any arithmetic.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from floorholder.common.arrays import Floats, Ints, count_frames


@dataclass(frozen=True)
class Features:
    """Stage 1. The papers' system leaves the networks' matrices without rows."""

    num_samples: int

    mfcc: Floats
    """[T, 39] Kaldi's 13 MFCCs with their first and second differences."""
    cepstra: Floats
    """[T, 20] C1 to C19 of 40 mel bins, which describe the voice, and last C0."""
    segmenter: Floats
    """[windows * 589, 7] the segmenter's log-posteriors."""
    embeddings: Floats
    """[T / 8, D] speaker embeddings, whose length is their weight."""
    levels: Floats
    """[T, channels] level of each microphone in dB; no rows unless people have their own."""
    auxiliary_features: Floats = field(default_factory=lambda: np.zeros((0, 5), np.float32))
    """[T / 8, 5] our network's log-posteriors of quiet, one voice, two and another sound; and
    `compute_echo_strength`."""
    auxiliary_embeddings: Floats = field(default_factory=lambda: np.zeros((0, 1), np.float32))
    """[T / 8, E] our network's embeddings, if those above are a pretrained model's; else no rows.
    Those are constant within a span, and the two together have a lower error than either."""

    @property
    def num_frames(self) -> int:
        return count_frames(self.num_samples)


@dataclass(frozen=True)
class Counts:
    """Stage 3."""

    log_posteriors: Floats
    """[T, 5] log p(n | A_t) for 0 to 4 simultaneous speakers."""


@dataclass(frozen=True)
class Speakers:
    """Stages 4 and 5."""

    activity: Floats
    """[T, P] 1 where a speaker talks, else 0."""
    posteriors: Floats
    """[T, P] probability that a speaker talks (equation 12)."""
    scores: Floats
    """[T, P] scaled log voice scores; only differences within a frame have meaning."""
    voiceprints: Floats
    """[P, D] unit-length embedding of each speaker; no rows in the papers' system."""
    objective: Floats
    """[iterations, 1] log-likelihood per frame after each round of EM."""
    count_probabilities: Floats = field(default_factory=lambda: np.zeros((0, 3), np.float32))
    """[1, 3] that there are fewer speakers, as many, and more; no rows where it is unknown."""
    auxiliary_voiceprints: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """[P, E] the shipped network's, if `voiceprints` are a pretrained model's; else no rows."""
    channels: Floats = field(default_factory=lambda: np.zeros((0, 1), np.float32))
    """[P, 1] each speaker's channel, counted from 1; no rows unless channels are people."""
    span_embeddings: Floats = field(default_factory=lambda: np.zeros((0, 2), np.float32))
    """[K, 2 + D] start, end and unit-length embedding of short single-speaker spans, in order."""
    merge_log: Floats = field(default_factory=lambda: np.zeros((0, 6), np.float32))
    """Stage 4's last merges and refusals; see `clustering/merge_log.py`."""

    @property
    def all_voiceprints(self) -> dict[str, Floats]:
        """The voiceprint matrices that have rows, by field name, the voice model's first."""
        names = ("voiceprints", "auxiliary_voiceprints")
        return {name: getattr(self, name) for name in names if len(getattr(self, name))}

    def select_speakers(self, columns: Ints) -> Speakers:
        """The speakers of `columns`, in that order."""
        return replace(
            self,
            activity=self.activity.take(columns, axis=1),
            posteriors=self.posteriors.take(columns, axis=1),
            scores=self.scores.take(columns, axis=1),
            channels=self.channels[columns] if len(self.channels) else self.channels,
            **{name: matrix[columns] for name, matrix in self.all_voiceprints.items()},
        )

    def drop_inactive_speakers(self) -> Speakers:
        """Without those who have no frame."""
        is_active = self.activity.any(axis=0)
        return self if is_active.all() else self.select_speakers(np.flatnonzero(is_active))

    def pad_speakers(self, count: int) -> Speakers:
        """With at least `count` speakers. The added ones are inactive, with zero voiceprints."""
        added_count = count - self.activity.shape[1]
        if added_count <= 0:
            return self
        columns, rows = ((0, 0), (0, added_count)), ((0, added_count), (0, 0))
        min_scores = self.scores.min(axis=1, keepdims=True, initial=0)
        return replace(
            self,
            activity=np.pad(self.activity, columns),
            posteriors=np.pad(self.posteriors, columns),
            scores=np.hstack([self.scores, min_scores.repeat(added_count, axis=1)]),
            **{name: np.pad(matrix, rows) for name, matrix in self.all_voiceprints.items()},
        )
