import errno

import pytest

from floorholder.common.errors import InputError
from floorholder.formats.text import atomic_write, read_lines, write_text


def test_lines_keep_their_numbers_whatever_their_ends(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffé\r\n \r\n b\r\ufeffc".encode())
    assert list(read_lines(tmp_path / "a")) == [(1, "é"), (3, "b"), (4, "c")]


def test_other_encodings_and_missing_files_are_named(tmp_path):
    (tmp_path / "a").write_bytes("one\ncafé".encode("cp1252"))
    with pytest.raises(InputError, match="a:2: not UTF-8"):
        list(read_lines(tmp_path / "a"))
    with pytest.raises(InputError, match="b: No such file"):
        list(read_lines(tmp_path / "b"))


def test_a_failed_write_names_the_file_and_leaves_the_old_one(tmp_path):
    path = tmp_path / "new" / "a.txt"
    write_text(path, "é\n")
    with pytest.raises(OSError, match=r"a\.txt"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_bytes() == "é\n".encode()
    assert list(path.parent.iterdir()) == [path]
