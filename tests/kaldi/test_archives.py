import pickle
import struct

import kaldiio
import numpy as np
import pytest

from libs.kaldi.archives import ArchiveLocation, build_archive, read_matrix


def write_archive(path, matrices):
    write, offsets = build_archive(matrices)
    with path.open("wb") as file:
        write(file)
    return offsets


@pytest.fixture
def matrices():
    rng = np.random.default_rng(0)
    shapes = {"a": (20, 3), "no_rows": (0, 7), "no_columns": (4, 0), "é": (1, 1)}
    return {key: rng.normal(size=shape).astype(np.float32) for key, shape in shapes.items()}


def test_round_trip_and_offsets(tmp_path, matrices):
    path = tmp_path / "x.ark"
    offsets = write_archive(path, matrices)
    actual = {key: read_matrix(ArchiveLocation(path, offset)) for key, offset in offsets.items()}
    for key, matrix in matrices.items():
        np.testing.assert_array_equal(actual[key], matrix, strict=True)
        np.testing.assert_array_equal(kaldiio.load_mat(f"{path}:{offsets[key]}"), matrix)
    assert actual["a"].flags.writeable


@pytest.mark.parametrize(
    "options", [{}, {"text": True}, *({"compression_method": n} for n in (2, 3, 5))]
)
def test_doubles_text_and_compressed_matrices_are_read(tmp_path, matrices, options):
    expected, scp = {"a": matrices["a"].astype(float), "b": -matrices["a"]}, tmp_path / "x.scp"
    kaldiio.save_ark(str(tmp_path / "x.ark"), expected, scp=str(scp), **options)
    for line, matrix in zip(scp.read_text().splitlines(), expected.values(), strict=True):
        location = ArchiveLocation.from_text(line[2:] + "[2:4]")
        np.testing.assert_allclose(read_matrix(location), matrix[2:5], atol=0.03)


def test_scp_command_is_rejected():
    with pytest.raises(ValueError, match="commands are not run"):
        ArchiveLocation.from_text("copy-feats ark:x.ark ark:- |")


def test_pickle_is_rejected_without_loading(tmp_path):
    class SideEffect:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "x.ark").write_bytes(b"a PKL" + pickle.dumps(SideEffect()))
    with pytest.raises(ValueError, match="not a Kaldi matrix"):
        read_matrix(ArchiveLocation(tmp_path / "x.ark", 2))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("rows", "columns"), [(2**31 - 1, 2**31 - 1), (-1, 4), (-2, -2), (3, 3)])
def test_header_larger_than_file_is_rejected(tmp_path, rows, columns):
    header = struct.pack("<bibi", 4, rows, 4, columns)
    (tmp_path / "x.ark").write_bytes(b"a \0BFM " + header + bytes(16))
    with pytest.raises(ValueError, match="cannot fit"):
        read_matrix(ArchiveLocation(tmp_path / "x.ark", 2))


def test_truncated_or_corrupt_archive_raises_value_error(tmp_path, matrices):
    path, rng = tmp_path / "x.ark", np.random.default_rng(0)
    write_archive(path, {"a": matrices["a"][:2]})
    content = path.read_bytes()
    for length in range(1, len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError):
            read_matrix(ArchiveLocation(path, 2))
    for offset in range(2, 17):
        damaged = bytearray(content)
        damaged[offset] ^= rng.integers(1, 256)
        path.write_bytes(damaged)
        with pytest.raises(ValueError):
            read_matrix(ArchiveLocation(path, 2))
