"""N-grams in ARPA format, held as a full table of probabilities for each order."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from floorholder.common.arrays import Floats
from floorholder.common.errors import InputError
from floorholder.formats.text import read_lines

MARKERS = ("<s>", "</s>", "<unk>")
LOG10_ZERO = -99

Entries = dict[tuple[str, ...], tuple[float, float]]
"""The log10 probability and back-off weight of each n-gram."""


def format_arpa(tables: Sequence[Floats], words: Sequence[str]) -> str:
    """List every n-gram of tables [V], [V, V], ..., so that none needs to back off."""
    sections = [
        [
            f"{np.log10(probability):.6f}\t{' '.join(words[index] for index in indices)}"
            for indices, probability in np.ndenumerate(table)
        ]
        for table in tables
    ]
    # Other toolkits require the sentence markers, which this model does not use.
    sections[0] += [f"{LOG10_ZERO}\t<s>", f"{LOG10_ZERO}\t</s>"]
    lines = ["\\data\\"]
    lines += [f"ngram {order}={len(section)}" for order, section in enumerate(sections, 1)]
    for order, section in enumerate(sections, 1):
        lines += ["", f"\\{order}-grams:", *section]
    return "\n".join([*lines, "", "\\end\\", ""])


def read_arpa(path: Path, words: Sequence[str], max_order: int) -> list[Floats]:
    """The tables of any ARPA model of `words`, normalised without the sentence markers."""
    entries = _read_entries(path)
    vocabulary = {ngram[0] for ngram in entries if len(ngram) == 1}.difference(MARKERS)
    if vocabulary != set(words):
        raise InputError(f"{path}: has the words {sorted(vocabulary)}, expected {sorted(words)}")
    file_order = max(map(len, entries))
    if file_order > max_order:
        raise InputError(f"{path}: has order {file_order}, and at most {max_order} can be used")
    tables: list[Floats] = []
    for order in range(1, file_order + 1):
        table = np.zeros((len(words),) * order)
        for indices in np.ndindex(table.shape):
            ngram = tuple(words[index] for index in indices)
            table[indices] = 10 ** max(_get_log10_probability(entries, ngram), LOG10_ZERO)
        tables.append(table / table.sum(axis=-1, keepdims=True))
    return tables


def _get_log10_probability(entries: Entries, ngram: tuple[str, ...]) -> float:
    if ngram in entries:
        return entries[ngram][0]
    _, back_off = entries.get(ngram[:-1], (0.0, 0.0))
    return back_off + _get_log10_probability(entries, ngram[1:])


def _read_entries(path: Path) -> Entries:
    lines = read_lines(path)
    if not any(line == "\\data\\" for _, line in lines):
        raise InputError(f"{path}: not an ARPA file, as it has no \\data\\ line")
    entries: Entries = {}
    order, declared_count = 0, 0
    for line_number, line in lines:
        if line == "\\end\\":
            if len(entries) != declared_count:
                raise InputError(
                    f"{path}: declares {declared_count} n-grams but lists {len(entries)}"
                )
            return entries
        fields = line.split()
        try:
            if line == f"\\{order + 1}-grams:":
                order += 1
            elif not order:
                declared_count += int(line.partition("=")[2])
            else:
                entries[tuple(fields[1 : order + 1])] = _parse_weights(fields, order)
        except ValueError:
            expected = f"a log10 probability and {order} word(s)" if order else "'ngram N=count'"
            raise InputError(f"{path}:{line_number}: expected {expected}, found {line!r}") from None
    raise InputError(f"{path}: truncated, as it has no \\end\\ line")


def _parse_weights(fields: list[str], order: int) -> tuple[float, float]:
    probability, back_off = float(fields[0]), float(fields[-1]) if len(fields) > order + 1 else 0.0
    if len(fields) - order not in (1, 2) or not (probability <= 0 and back_off < -LOG10_ZERO):
        raise ValueError
    return probability, back_off
