import random

import pytest

from floorholder.common.errors import InputError
from floorholder.formats.uem import format_uem, read_uem


def test_comments_are_skipped_and_ids_are_preserved(tmp_path):
    (tmp_path / "uem").write_text(";; one\n# two\n#3.1 1 5 9\n#3.1\t1\t0\t2.5\n007 A 0 1")
    assert read_uem(tmp_path / "uem") == {"#3.1": [(0, 2.5), (5, 9)], "007": [(0, 1)]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a 0 10", "expected"),
        ("a,1,0,10", "expected"),
        ("a 1 10 5", "before start"),
        ("a 1 0 ten", "not a number"),
        ("a 1 0 1e9", "limit of 24 hours"),
    ],
)
def test_invalid_line_error_has_line_number(tmp_path, line, cause):
    (tmp_path / "uem").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match=f"uem:2: .*{cause}"):
        read_uem(tmp_path / "uem")


def test_uem_round_trips(tmp_path):
    times = [ms / 1000 for ms in sorted(random.Random(0).sample(range(10**7), 200))]
    regions = list(zip(times[::2], times[1::2], strict=True))
    (tmp_path / "uem").write_bytes(format_uem("é", regions[::-1]).encode())
    assert read_uem(tmp_path / "uem") == {"é": regions}
