"""Find the files that go with a recording, such as its transcript or its corrections."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.formats.text import sanitize_field
from floorholder.storage.manifest import load_manifest

# ISO 639-1, with the withdrawn codes that YouTube and Whisper still use, and three longer ones.
_LANGUAGE_CODES = (
    "a[abefkmnrsvyz]|b[aeghimnors]|c[aehorsuvy]|d[aevz]|e[elnostu]|f[afijory]|g[adlnuv]|h[aeiortuyz]"
    "|i[adegiknostuw]|j[avw]|k[agijklmnorsuvwy]|l[abginotuv]|m[ghiklnrsty]|n[abdeglnorvy]|o[cjmrs]"
    "|p[ailst]|qu|r[mnouw]|s[acdegiklmnoqrstuvw]|t[aeghiklnorstwy]|u[gkrz]|v[eio]|w[ao]|xh|y[io]"
    "|z[ahu]|eng|fil|yue"
)
# Zoom's tag, that of recognized words, and a language as yt-dlp and players add it.
_TAG = re.compile(rf"\.(transcript|words|({_LANGUAGE_CODES})([-_]\w+)*)$", re.IGNORECASE)


def find_sidecar_files(
    path: Path | None,
    kind: str,
    recording: str,
    suffixes: Sequence[str],
    audio: Path | None = None,
    tagged: bool = False,
) -> list[Path]:
    """`path` if it is a file. In a directory, the recording's files in the order of `suffixes`.

    A file is named by the id or after the audio, as whisper.cpp's `talk.wav.json` is, and may be
    in subdirectories that mirror the audio's. An unedited output of floorholder counts only if
    there is no other file, and only if it was itself made from this `kind` of file.

    With `tagged`, the names are those with a tag before the suffix: `talk.en.vtt`.
    """
    if path is None or path.is_file():
        return [path] if path else []
    if not path.is_dir():
        raise InputError(f"{path}: no such file or directory")
    user_files, generated_files = [], []
    for directory, stems in _list_search_directories(path, recording, audio):
        modified_ns = directory.stat().st_mtime_ns
        names = _index_directory(directory.absolute(), modified_ns, tuple(suffixes), tagged)
        for suffix, stem in product(suffixes, dict.fromkeys(stems)):
            for name in names.get((stem, suffix), ()):
                if not (entry := load_manifest(directory).find_intact_entry(name)):
                    user_files.append(directory / name)
                elif kind in entry.metadata.get("given", ""):
                    generated_files.append(directory / name)
    return user_files or generated_files[:1]


def _list_search_directories(
    root: Path, recording: str, audio: Path | None
) -> Iterator[tuple[Path, list[str]]]:
    """Each directory with the stems to search for. The longest mirrored path comes first."""
    if audio is None:
        yield root, [recording]
        return
    parts = Path(os.path.abspath(audio)).parent.parts[1:]  # noqa: PTH100 (links keep their names)
    for first in range(len(parts)):
        if (directory := root.joinpath(*parts[first:])).is_dir():
            yield directory, [recording, sanitize_field(audio.stem), sanitize_field(audio.name)]
    yield root, [recording, sanitize_field(audio.name)]


@lru_cache(maxsize=16)
def _index_directory(
    directory: Path, modified_ns: int, suffixes: tuple[str, ...], tagged: bool
) -> dict[tuple[str, str], list[str]]:
    """File names by stem and suffix, listed once for a whole batch."""
    names: dict[tuple[str, str], list[str]] = {}
    for name, suffix in product(sorted(os.listdir(directory)), suffixes):  # noqa: PTH208
        stem = name[: -len(suffix)]
        if name.lower().endswith(suffix) and (not tagged or _TAG.search(stem)):
            stem = _TAG.sub("", stem) if tagged else stem
            names.setdefault((sanitize_field(stem), suffix), []).append(name)
    return names
