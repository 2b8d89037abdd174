import json
from dataclasses import astuple

import numpy as np
import pytest

from floorholder.common.errors import InputError
from floorholder.counting.crf import Crf
from floorholder.counting.model_file import format_counter, read_counter


@pytest.fixture
def stored(tmp_path):
    rng = np.random.default_rng(0)
    model = Crf(*(rng.random(shape) for shape in (39, 39, (39, 5), 5, (5, 5))))
    (tmp_path / "counter.json").write_text(format_counter(model))
    return tmp_path / "counter.json", model


def test_counter_round_trips_exactly(stored):
    path, model = stored
    np.testing.assert_equal(astuple(read_counter(path, "mfcc")), astuple(model))


def test_read_counter_rejects_other_input_kind(stored):
    with pytest.raises(InputError, match="takes mfcc, not segmenter"):
        read_counter(stored[0], "segmenter")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a speaker counter"),
        ({"version": 2}, "version 2"),
        ({"inputs": ["plp"]}, "unknown inputs"),
        ({"model": "abc"}, "trained on the model abc"),
        ({"bias": None}, "'bias'"),
        ({"bias": [0, 0, 0, 0, float("nan")]}, "'bias'"),
        ({"weights": [[1], [1, 2]]}, "'weights'"),
        ({"scale": [0] * 39}, "'scale'"),
    ],
)
def test_read_counter_error_names_invalid_field(stored, change, message):
    path, _ = stored
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        read_counter(path)


def test_truncated_file_error_names_line(stored):
    path, _ = stored
    path.write_text(path.read_text()[:100])
    with pytest.raises(InputError, match=r"counter\.json:6: not valid JSON"):
        read_counter(path)
