"""The user's cache directory, and its archives of values that are slow to compute."""

import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from floorholder.formats.text import atomic_write


def get_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "floorholder"


def load_cached_values(
    name: str, keys: Sequence[str], build_values: Callable[[], Mapping[str, bytes]]
) -> list[bytes]:
    """The values of `keys` in the archive `name`, which is built if it is missing or corrupt."""
    path = get_cache_directory() / f"{name}.zip"
    # The zip file's CRCs detect corrupt values. A corrupt header raises many unrelated types.
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return [archive.read(key) for key in keys]
    values = build_values()
    with (
        suppress(OSError),  # without a cache, starting only takes longer
        atomic_write(path) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for key in keys:
            archive.writestr(key, values[key])
    return [values[key] for key in keys]
