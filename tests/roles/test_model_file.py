import shutil

import numpy as np
import pytest

from floorholder import shipped
from floorholder.common.errors import InputError
from floorholder.formats.arpa import read_arpa
from floorholder.roles.model_file import read_role_model, write_role_model

BACK_OFF_ARPA = """made by another toolkit
\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-1 </s>
-99 <s> -0.2
-0.5228787 a -0.30103
-0.2218487 b

\\2-grams:
-0.3 <s> a
-0.0705811 a b

\\end\\
"""


def test_arpa_backs_off_and_drops_the_markers(tmp_path):
    (tmp_path / "lm").write_text(BACK_OFF_ARPA)
    unigram, bigram = read_arpa(tmp_path / "lm", ["a", "b"], 3)
    assert unigram == pytest.approx([1 / 3, 2 / 3])
    assert bigram == pytest.approx(np.array([[0.15, 0.85], [1 / 3, 2 / 3]]))


@pytest.mark.parametrize("directory", shipped.ROLE_MODELS.values(), ids=list(shipped.ROLE_MODELS))
def test_role_model_round_trips(tmp_path, directory):
    model = read_role_model(directory)
    write_role_model(tmp_path, model)
    restored = read_role_model(tmp_path)
    assert restored.ngram[2] == pytest.approx(model.ngram[2], rel=1e-5)
    assert (tmp_path / "roles.json").read_text() == (directory / "roles.json").read_text()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("roles.json", '"version": 1', '"version": 3', "format version 3, not 1 or 2"),
        ("roles.json", '"version": 1', '"version": 2', "'greeting' is missing"),
        ("roles.json", '"scale"', '"scales"', "'scale' is missing"),
        ("roles.json", '"scale": ', '"scale": "high", "was": ', "'scale' must be a number"),
        ("roles.json", '"order": 3,', '"order": 3', "json:6: not valid JSON"),
        ("roles.json", '"order": 3', '"order": 4', "4gram.arpa: No such file"),
        ("3gram.arpa", "\\end\\", "", "truncated"),
        ("3gram.arpa", "\\data\\", "", "not an ARPA file"),
        ("3gram.arpa", "3=64", "3=65", "declares 87 n-grams but lists 86"),
        ("3gram.arpa", "-99\t<s>", "nan\t<s>", "3gram.arpa:11: expected a log10 probability"),
        ("3gram.arpa", "UI", "XY", "has the words"),
    ],
)
def test_read_role_model_error_names_cause(tmp_path, name, old, new, message):
    path = shutil.copytree(shipped.ROLES, tmp_path / "roles") / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_role_model(path.parent)
