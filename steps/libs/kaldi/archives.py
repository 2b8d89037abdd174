"""Kaldi's ark and scp files of float matrices. This is the only module that touches kaldiio.

kaldiio's general loaders unpickle some entries and run the pipes of an scp file, so they are
never used, and no header reaches kaldiio before it has been checked against the file's size.
"""

import re
import struct
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from kaldiio.matio import read_ascii_mat, read_matrix_or_vector, write_array

from floorholder.common.arrays import Floats

_LOCATION = re.compile(r"(.+?)(?::(\d+))?(?:\[(\d+):(\d+)\])?")
_HEADER = re.compile(rb"\0B(FM|DM|CM|CM2|CM3) ")
_FLOAT_HEADER_BYTES = 15
# By format token: the struct layout of (rows, columns), bytes per value, header bytes per column.
_MATRIX_FORMATS = {
    b"FM": ("<xixi", 4, 0),
    b"DM": ("<xixi", 8, 0),
    b"CM": ("<8xii", 1, 8),
    b"CM2": ("<8xii", 2, 0),
    b"CM3": ("<8xii", 1, 0),
}


class ArchiveLocation(NamedTuple):
    """What follows the key in an scp file: `<ark>:<offset>[<first row>:<last row>]`."""

    path: Path
    offset: int = 0
    rows: slice = slice(None)

    @classmethod
    def from_text(cls, text: str) -> ArchiveLocation:
        match = _LOCATION.fullmatch(text)
        if not match or text.endswith("|"):
            raise ValueError("expected <ark>:<offset>; commands are not run")
        rows = slice(int(match[3]), int(match[4]) + 1) if match[3] else slice(None)
        return cls(Path(match[1]), int(match[2] or 0), rows)


def build_archive(
    matrices: Mapping[str, Floats],
) -> tuple[Callable[[IO[bytes]], None], dict[str, int]]:
    """A function that writes the matrices as float32, and the offset that each will have."""
    offsets, size = {}, 0
    for key, matrix in matrices.items():
        offsets[key] = size + len(key.encode()) + 1
        size = offsets[key] + _FLOAT_HEADER_BYTES + 4 * matrix.size

    def write_archive(file: IO[bytes]) -> None:
        for key, matrix in matrices.items():
            file.write(f"{key} ".encode())
            write_array(file, np.asarray(matrix, np.float32))

    return write_archive, offsets


def read_matrix(location: ArchiveLocation) -> Floats:
    """Read a plain, compressed or text matrix as float32. Raises ValueError if it is invalid."""
    with location.path.open("rb") as file:
        file.seek(location.offset)
        header_bytes = file.read(32)
        file.seek(location.offset)
        try:
            if header_bytes.lstrip().startswith(b"["):
                matrix = np.atleast_2d(read_ascii_mat(file))
            else:
                _check_header(header_bytes, location.path.stat().st_size - location.offset)
                matrix = read_matrix_or_vector(file)
        except AssertionError, RuntimeError, struct.error:
            raise ValueError("a damaged matrix") from None
    # A copy, as kaldiio's arrays are read-only and numba would compile for them anew.
    return np.array(matrix[location.rows], np.float32, order="C")


def _check_header(header_bytes: bytes, size: int) -> None:
    if not (header := _HEADER.match(header_bytes)):
        raise ValueError("not a Kaldi matrix")
    layout, value_bytes, column_header_bytes = _MATRIX_FORMATS[header[1]]
    rows, columns = struct.unpack_from(layout, header_bytes, header.end())
    remaining_bytes = size - header.end() - struct.calcsize(layout)
    if (
        min(rows, columns) < 0
        or (rows * value_bytes + column_header_bytes) * columns > remaining_bytes
    ):
        raise ValueError(
            f"a matrix of {rows} by {columns} cannot fit in the {remaining_bytes} bytes left"
        )
