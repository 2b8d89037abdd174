"""A directory of enrolled voices: one JSON file for each clip of each person.

Enrolling only ever adds a file, so nothing is lost when it fails or runs twice at once.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from floorholder import shipped
from floorholder.common.arrays import Floats, normalize_l2
from floorholder.common.errors import InputError
from floorholder.common.hashing import compute_digest, compute_file_digest
from floorholder.formats.text import write_text
from floorholder.formats.versioned_json import format_versioned, read_versioned

FORMAT = "floorholder voice"
VERSION = 1
SUFFIX = ".voice.json"
FINGERPRINT_SEPARATOR = "#"
"""Between a custom extractor's name and the fingerprint of its output."""
MAX_FINGERPRINT_DISTANCE = 4
"""In bits of 128, an angle of about 6 degrees. It allows for another processor's rounding."""
_STORED_FIELDS = ("name", "model", "source", "seconds", "vector")


class EmbeddingSpace(NamedTuple):
    """A network whose voiceprints a run computes."""

    model: str
    """Its digest."""
    threshold: float


@dataclass(frozen=True)
class Voiceprint:
    name: str
    model: str
    """The digest of the voice model. Another model's vectors mean nothing beside this one."""
    source: str
    seconds: float
    vector: list[float]
    gain: float = 1.0
    """On its cosines, which are lower if it was mapped from another model. Not stored."""
    auxiliary: Voiceprint | None = None
    """The same clip by the shipped network, if `model` is a pretrained one."""


def normalize_name(name: str) -> str:
    """With single spaces; or nothing, if it holds a control character or an undecoded byte."""
    name = " ".join(name.split())
    return (
        "" if any(unicodedata.category(character) in ("Cc", "Cs") for character in name) else name
    )


def write_voiceprint(directory: Path, voiceprint: Voiceprint) -> Path:
    """The same clip of the same person always gets the same file."""
    key = compute_digest([voiceprint.name, voiceprint.model, voiceprint.vector])
    stem = re.sub(r"\W+", "_", voiceprint.name)[:40]
    path = directory / f"{stem}-{key[:12]}{SUFFIX}"
    stored = {name: getattr(voiceprint, name) for name in _STORED_FIELDS}
    if auxiliary := voiceprint.auxiliary:
        stored["auxiliary"] = {"model": auxiliary.model, "vector": auxiliary.vector}
    write_text(path, format_versioned(FORMAT, VERSION, stored), is_private=True)
    return path


def read_voiceprints(directory: Path, *models: str) -> list[Voiceprint]:
    """Each clip in the directory, by the first of `models` for which its file has a vector."""
    if not directory.is_dir():
        raise InputError(f"{directory}: not a directory of voices; `floorholder enroll` makes one")
    voiceprints: list[Voiceprint] = []
    dimensions: dict[str, int] = {}
    for path in sorted(directory.glob(f"[!.]*{SUFFIX}")):
        stored = _parse_voiceprint(path, read_versioned(path, FORMAT, VERSION, "an enrolled voice"))
        candidates = [stored, stored.auxiliary] if stored.auxiliary else [stored]
        candidates += map(_map_to_shipped, list(candidates))
        matches = (
            replace(clip, model=model)
            for model in models
            for clip in candidates
            if _is_same_model(clip.model, model)
        )
        if not (clip := next(matches, None)):
            raise InputError(
                f"{path}: enrolled with the voice model {stored.model}, but this run uses "
                f"{models[0]}; give the same --voice-model, or enroll again into a new directory"
            )
        if dimensions.setdefault(clip.model, len(clip.vector)) != len(clip.vector):
            raise InputError(f"{path}: its vector is not as long as the others in the directory")
        voiceprints.append(clip)
    return voiceprints


def _is_same_model(stored: str, current: str) -> bool:
    """Compare fingerprints if both have one. Voices of version 0.2 have only the name."""
    stored_name, _, stored_bits = stored.partition(FINGERPRINT_SEPARATOR)
    current_name, _, current_bits = current.partition(FINGERPRINT_SEPARATOR)
    if current_bits and re.fullmatch("[0-9a-f]+", stored_bits):
        distance = (int(stored_bits, 16) ^ int(current_bits, 16)).bit_count()
        return distance <= MAX_FINGERPRINT_DISTANCE
    return stored_name == current_name


def _map_to_shipped(clip: Voiceprint) -> Voiceprint:
    """Convert a voiceprint of an earlier shipped network. Any other is returned unchanged."""
    if clip.model not in shipped.RELEASED_VOICES or clip.model == _get_shipped_digest():
        return clip
    matrix, gain = _read_voice_map(clip.model)
    if len(clip.vector) != len(matrix):
        return clip
    vector = normalize_l2(clip.vector @ matrix).tolist()
    return replace(clip, model=_get_shipped_digest(), vector=vector, gain=gain)


@cache
def _get_shipped_digest() -> str:
    return compute_file_digest(shipped.VOICE)[:12]


@cache
def _read_voice_map(model: str) -> tuple[Floats, float]:
    with np.load(shipped.get_voice_map_path(model)) as stored:
        return stored["matrix"].astype(float), float(stored["gain"])


def _parse_voiceprint(path: Path, content: dict[str, Any]) -> Voiceprint:
    name = content.get("name")
    if not isinstance(name, str) or not normalize_name(name):
        raise InputError(f"{path}: 'name' must be text")
    try:
        seconds, vector = float(content["seconds"]), [float(x) for x in content["vector"]]
    except KeyError, OverflowError, TypeError, ValueError:
        seconds, vector = 0, []
    if not (seconds > 0 and any(vector) and np.isfinite([seconds, *vector]).all()):
        raise InputError(f"{path}: 'seconds' must be above 0, and 'vector' a list of numbers")
    model, source = str(content.get("model")), str(content.get("source"))
    voiceprint = Voiceprint(normalize_name(name), model, source, seconds, vector)
    if (auxiliary := content.get("auxiliary")) is None:
        return voiceprint
    if not isinstance(auxiliary, dict) or auxiliary.keys() != {"model", "vector"}:
        raise InputError(f"{path}: 'auxiliary' must have the keys 'model' and 'vector'")
    auxiliary_content = content | auxiliary | {"auxiliary": None}
    return replace(voiceprint, auxiliary=_parse_voiceprint(path, auxiliary_content))
