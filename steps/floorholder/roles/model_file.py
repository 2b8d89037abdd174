"""A role model as a directory: `roles.json`, and the n-grams as `1gram.arpa` to `3gram.arpa`."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_ROLES
from floorholder.formats.arpa import format_arpa, read_arpa
from floorholder.formats.text import write_text
from floorholder.formats.versioned_json import format_versioned, read_versioned
from floorholder.roles.features import FEATURES, MEETING_FEATURES
from floorholder.roles.model import RoleModel
from floorholder.roles.ngram import MAX_ORDER

FORMAT = "floorholder roles"
FEATURES_BY_VERSION = {1: MEETING_FEATURES, 2: FEATURES}
DESCRIPTION = "roles.json"


def write_role_model(directory: Path, model: RoleModel) -> None:
    for name, text in format_role_model(model).items():
        write_text(directory / name, text)


def format_role_model(model: RoleModel) -> dict[str, str]:
    """The text of each file, by name, in the lowest format version that can hold `model`."""
    has_call_weights = model.talk_weights[:, len(MEETING_FEATURES) :].any()
    version = 2 if has_call_weights or model.chair is None else 1
    names = FEATURES_BY_VERSION[version]
    rows = (model.talk_weights[:, : len(names)].round(4) + 0).tolist()
    texts = {
        f"{order}gram.arpa": format_arpa(model.ngram[:order], model.roles)
        for order in range(1, len(model.ngram) + 1)
    }
    description = {
        "voice_model": model.voice_model,
        "order": len(model.ngram),
        "scale": model.scale,
        "penalty": model.penalty,
        "chair": None if model.chair is None else model.roles[model.chair],
        "ngram_weight": round(model.ngram_weight, 4),
        "roles": {
            role: {"single": bool(single), **dict(zip(names, weights, strict=True))}
            for role, single, weights in zip(model.roles, model.single, rows, strict=True)
        },
    }
    return texts | {DESCRIPTION: format_versioned(FORMAT, version, description)}


def read_role_model(directory: Path) -> RoleModel:
    path = directory / DESCRIPTION
    if not path.is_file():
        raise InputError(
            f"{directory}: not a directory of role n-grams, as it has no {DESCRIPTION}"
        )
    description = read_versioned(path, FORMAT, tuple(FEATURES_BY_VERSION), "a role model")
    try:
        return _parse_role_model(directory, description)
    except KeyError as error:
        raise InputError(f"{path}: {error} is missing") from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def _parse_role_model(directory: Path, description: dict[str, Any]) -> RoleModel:
    roles = tuple(sorted(description["roles"]))
    entries = [description["roles"][role] for role in roles]
    if not 2 <= len(roles) <= MAX_ROLES:
        raise ValueError(f"needs 2 to {MAX_ROLES} roles, not {len(roles)}")
    if (chair := description["chair"]) not in (*roles, None):
        raise ValueError(f"the chair {chair!r} is not one of {', '.join(roles)}")
    if not all(isinstance(entry["single"], bool) for entry in entries):
        raise ValueError("'single' must be true or false")
    names = FEATURES_BY_VERSION[description["version"]]
    talk_weights = np.zeros((len(roles), len(FEATURES)))
    talk_weights[:, : len(names)] = [
        [_get_number(entry, name) for name in names] for entry in entries
    ]
    return RoleModel(
        roles=roles,
        ngram=read_arpa(
            directory / f"{_get_number(description, 'order'):g}gram.arpa", roles, MAX_ORDER
        ),
        single=np.array([entry["single"] for entry in entries], bool),
        chair=None if chair is None else roles.index(chair),
        ngram_weight=_get_number(description, "ngram_weight"),
        talk_weights=talk_weights,
        scale=_get_number(description, "scale"),
        penalty=_get_number(description, "penalty"),
        voice_model=description["voice_model"],
    )


def _get_number(entry: dict[str, Any], key: str) -> float:
    value = entry[key]
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"'{key}' must be a number, not {value!r}")
    return float(value)
