"""A file's sound tracks: which belong to the recording, and how they become its channels."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

import av
import numpy as np
from av.stream import Disposition

from floorholder.common.arrays import SAMPLE_RATE, Floats

COPY_CORRELATION, COPY_LEVEL = 0.85, 2.0
"""A copy of a track has this correlation with it, and an amplitude within this factor."""
MIN_DELAY, MAX_DELAY = SAMPLE_RATE // 2000, SAMPLE_RATE // 2
_SECONDARY_DISPOSITIONS = Disposition.comment | Disposition.visual_impaired | Disposition.dub
_SECONDARY_TITLE = re.compile(r"commentary|audio description", re.IGNORECASE)
_NO_LANGUAGE = (None, "", "und", "unk", "mul", "mis", "zxx")


def choose_tracks(
    streams: Sequence[av.AudioStream], has_signal: Callable[[int], bool]
) -> list[int]:
    """The default track first, then all others but commentary and other languages.

    `has_signal` tells whether a track holds any sound: one that does not cannot rule others out.
    """

    def is_secondary(number: int) -> bool:
        title = streams[number].metadata.get("title", "")
        return bool(
            streams[number].disposition & _SECONDARY_DISPOSITIONS or _SECONDARY_TITLE.search(title)
        )

    def belongs_with(main: int, number: int) -> bool:
        languages = {streams[n].language for n in (main, number)}.difference(_NO_LANGUAGE)
        return number == main or (len(languages) < 2 and not is_secondary(number))

    order = sorted(
        range(len(streams)),
        key=lambda n: (is_secondary(n), Disposition.default not in streams[n].disposition),
    )
    main = order[0]
    if not all(belongs_with(main, number) for number in order):
        main = next(filter(has_signal, order), main)
    return [number for number in order if belongs_with(main, number)]


def stack_track_channels(tracks: Sequence[Iterator[Floats]]) -> Iterator[Floats]:
    """Blocks with the channels of all tracks. One that ends early goes on as silence."""
    widths: list[int] = []
    copy_candidates = set(range(1, len(tracks)))
    for blocks in zip_longest(*tracks):
        widths = widths or [0 if block is None else len(block) for block in blocks]
        length = max(block.shape[1] for block in blocks if block is not None)
        joined = np.zeros((sum(widths), length), np.float32)
        parts = np.split(joined, np.cumsum(widths)[:-1])
        for part, block in zip(parts, blocks, strict=True):
            if block is not None:
                part[:, : block.shape[1]] = block
        for number in sorted(n for n in copy_candidates if parts[n].any()):
            delays = (
                _estimate_copy_delay(parts[number], part) for part in parts[:number] if part.any()
            )
            delay = next((delay for delay in delays if delay is not None), None)
            if delay is None:
                copy_candidates.remove(number)
            elif delay >= MIN_DELAY:  # codecs' delays differ, and the mix would have an echo
                parts[number][:] = 0
        yield joined


def _estimate_copy_delay(track: Floats, other: Floats) -> int | None:
    """The samples by which the two lie apart, if one is a copy of the other."""
    samples, other_samples = track.mean(axis=0), other.mean(axis=0)
    norm, other_norm = np.linalg.norm(samples), np.linalg.norm(other_samples)
    if not other_norm / COPY_LEVEL < norm < other_norm * COPY_LEVEL:
        return None
    size = 1 << (len(samples) + 2 * MAX_DELAY).bit_length()
    products = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(other_samples, size).conj())
    correlations = np.roll(products, MAX_DELAY)[: 2 * MAX_DELAY]
    is_copy = correlations.max() > COPY_CORRELATION * norm * other_norm
    return abs(int(correlations.argmax()) - MAX_DELAY) if is_copy else None
