"""The matching blocks of two versions of a text, found in linear time."""

from collections.abc import Iterator
from difflib import SequenceMatcher

ANCHOR_BYTES = 16
"""This many equal bytes resynchronize the two sequences."""
MAX_EDIT_BYTES = 300
"""Within a longer difference nothing is matched, since that search takes quadratic time."""


def find_matching_blocks(a: bytes, b: bytes) -> Iterator[tuple[int, int, int]]:
    """The start in each and the length of every block, in order."""
    i = j = 0
    while i < len(a) and j < len(b):
        size, max_size = 0, min(len(a) - i, len(b) - j)
        while size < max_size and a[i + size] == b[j + size]:
            size += 1
        yield i, j, size
        i, j = i + size, j + size
        next_i, next_j = _find_next_anchor(a, b, i, j)
        if max(next_i - i, next_j - j) <= MAX_EDIT_BYTES:
            matcher = SequenceMatcher(None, a[i:next_i], b[j:next_j], autojunk=False)
            yield from ((i + m, j + n, size) for m, n, size in matcher.get_matching_blocks())
        i, j = next_i, next_j


def _find_next_anchor(a: bytes, b: bytes, i: int, j: int) -> tuple[int, int]:
    """The nearest offsets from `i` and `j` at which an anchor matches, or else the ends."""
    seen_in_a: dict[bytes, int] = {}
    seen_in_b: dict[bytes, int] = {}
    for step in range(max(len(a) - i, len(b) - j) - ANCHOR_BYTES + 1):
        anchor_a, anchor_b = (
            a[i + step : i + step + ANCHOR_BYTES],
            b[j + step : j + step + ANCHOR_BYTES],
        )
        seen_in_a.setdefault(anchor_a, i + step)
        seen_in_b.setdefault(anchor_b, j + step)
        if len(anchor_a) == ANCHOR_BYTES and anchor_a in seen_in_b:
            return i + step, seen_in_b[anchor_a]
        if len(anchor_b) == ANCHOR_BYTES and anchor_b in seen_in_a:
            return seen_in_a[anchor_b], j + step
    return len(a), len(b)
