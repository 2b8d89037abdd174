"""Ways in which a crash or a failing disk corrupts the bytes of a cache file."""

import random


def zero_block(content):
    start, end = len(content) // 8, len(content) // 4
    return content[:start] + bytes(end - start) + content[end:]


CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: random.Random(0).randbytes(len(content)),
    "zeroed block": zero_block,
}
