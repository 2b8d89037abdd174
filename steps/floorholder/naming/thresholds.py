"""The minimum scores for a name and for a link. `local/fit_name_thresholds.py` fits them."""

from functools import cache
from typing import NamedTuple

from floorholder import shipped
from floorholder.formats.versioned_json import format_versioned, read_versioned

FORMAT = "floorholder name thresholds"
VERSION = 1


class Thresholds(NamedTuple):
    name: float
    link: float


PRETRAINED_THRESHOLDS = Thresholds(0.63, 0.63)
"""For any pretrained model with no back end of its own. They are fitted for none."""


@cache
def read_shipped_thresholds() -> Thresholds:
    content = read_versioned(shipped.NAME_THRESHOLDS, FORMAT, VERSION, "a file of thresholds")
    return Thresholds(content["name"], content["link"])


def format_thresholds(thresholds: Thresholds, voice_model: str) -> str:
    return format_versioned(FORMAT, VERSION, {"voice_model": voice_model, **thresholds._asdict()})
