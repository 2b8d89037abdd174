"""Labels in one file per recording, as in VoxConverse, DIHARD and NeMo."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from floorholder.audio.discovery import make_recording_id
from floorholder.common.errors import InputError
from floorholder.storage.manifest import load_manifest

_LABEL_DIRECTORY = re.compile(
    r"(rttm|uem|ref|reference|label)s?|train|dev|test|eval", re.IGNORECASE
)
"""Any other directory may contain a system's output or corrections, and is not searched."""


def find_recording_label_files(
    files: Iterable[Path], audio: Mapping[str, Path], suffix: str
) -> dict[str, Path]:
    """Find each recording's `suffix` file beside its audio, or else in a label directory."""
    files_by_id = defaultdict(list)
    for file in files:
        if file.suffix.lower() == suffix and not load_manifest(file.parent).has_file(file.name):
            files_by_id[make_recording_id(file)].append(file)
    label_files = {}
    for name, path in audio.items():
        candidates = files_by_id[make_recording_id(path)]
        siblings = [file for file in candidates if file.parent == path.parent]
        first, *others = (
            siblings
            or [f for f in candidates if _LABEL_DIRECTORY.fullmatch(f.parent.name)]
            or [path]
        )
        if other := next((f for f in others if f.read_bytes() != first.read_bytes()), None):
            raise InputError(f"{first} and {other} both label {name}; keep one")
        if first != path:
            label_files[name] = first
    return label_files


def read_recording_labels[Item](
    recording: str, path: Path, read: Callable[[Path], Mapping[str, list[Item]]]
) -> list[Item]:
    """Return the turns or regions of `recording`. A single-recording file may use any id."""
    labels = read(path)
    if recording not in labels and len(labels) > 1:
        raise InputError(f"{path}: has lines for several recordings, and none for {recording}")
    return labels.get(recording, next(iter(labels.values()), []))
