"""Embedding extractors return one vector for each 80 ms. A sum of them is a speaker embedding."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from floorholder.common.arrays import MEL_BINS, STRIDE, Floats
from floorholder.common.onnx_session import Session
from floorholder.dsp.mfcc import build_mel_filters


class Excerpt(NamedTuple):
    """About 40 s of a recording."""

    samples: Floats
    """[N] at 16 kHz, full scale being 1."""
    power: Floats
    """[T, 256] the power spectrum of each 10 ms frame."""
    stretches: Callable[[], Iterable[tuple[int, int]]]
    """Returns the [start, end) steps of each segment with a constant set of local speakers."""

    @property
    def steps(self) -> int:
        """The number of 80 ms steps."""
        return -(-len(self.power) // STRIDE)


class EmbeddingExtractor(Protocol):
    """What `floorholder.diarize` takes as `embedding=`. Several threads may call it at once."""

    def __call__(self, excerpt: Excerpt) -> Floats:
        """[excerpt.steps, D]. A vector's norm is its weight, so pauses may be zero."""


class EmbeddingNetwork:
    """The shipped network, or another that `local/train_voice_network.py` trained."""

    INPUT = "mel_power"

    def __init__(self, session: Session) -> None:
        self._session = session

    def __call__(self, excerpt: Excerpt) -> Floats:
        return self.compute_outputs(excerpt)[0]

    def compute_outputs(self, excerpt: Excerpt) -> list[Floats]:
        """Embeddings [steps, D], and log p(silence, one speaker, two, other sound) [steps, 4]."""
        mel = excerpt.power @ build_mel_filters(MEL_BINS)
        mel = np.pad(mel, ((0, -len(mel) % STRIDE), (0, 0)), "edge")
        return [batch[0] for batch in self._session.run(None, {self.INPUT: mel[None]})]
