"""Finding recordings in files and directories, and giving each an id."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from floorholder.audio.reading import has_sound
from floorholder.common.errors import InputError, format_truncated_list
from floorholder.formats.text import sanitize_field

logger = logging.getLogger(__name__)

# In a directory, a media file counts even when it is damaged, so that the error is reported.
# Sidecar files are skipped. Any other file is judged by its content.
MEDIA_SUFFIXES = re.compile(
    r"\.(3gp|aac|ac3|aif[cf]?|amr|ape|au|avi|caf|ds[2s]|flac|flv|m2ts|m4[abv]|mk[av]|mov|mp[234]"
    r"|mpe?g|mts|mxf|og[agv]|opus|sph|vob|w64|wave?|webm|wm[av]|wv)",
    re.IGNORECASE,
)
SIDECAR_SUFFIXES = re.compile(
    r"\.(7z|ark|conf|csv|ctm|db|docx?|eaf|gz|html|ini|jpe?g|json|lab|log|md|pdf|png|pptx?|rttm|scp"
    r"|srt|tar|textgrid|tsv|txt|uem|vtt|xlsx?|xml|zip)",
    re.IGNORECASE,
)


def make_recording_id(path: Path | str, depth: int = 0) -> str:
    """The file's name less its last extension, prefixed with `depth` parent directories."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolving would rename links)
    name = "-".join([*path.parent.parts[1:], path.stem][-1 - depth :])
    name = os.fsencode(name).decode("utf-8", "replace")
    # A leading dot would hide the outputs, and a semicolon starts a comment in a UEM.
    return sanitize_field(re.sub(r"^[.;]|^#+$|[\s\x00-\x1f\ufeff]+", "_", name))


def find_recordings(paths: Iterable[Path | str]) -> dict[str, Path]:
    """id -> file, in order of id. Directories are searched at every depth.

    A file that is named is taken as it is: if it is missing or not audio, reading it says so.
    Files that would share an id keep their extensions, or get their directories as a prefix.
    """
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        media_files = _search_directory(path) if path.is_dir() else [path]
        for file in media_files:
            files.setdefault(file.parent.resolve() / file.name, file)
    return dict(sorted(_assign_unique_ids(list(files.values())).items()))


def _assign_unique_ids(files: list[Path]) -> dict[str, Path]:
    # Zoom, for one, saves a meeting as both sound and video.
    stem_counts = Counter((file.parent, make_recording_id(file).casefold()) for file in files)
    names = {
        file: Path(f"{file}.x")
        if stem_counts[file.parent, make_recording_id(file).casefold()] > 1
        else file
        for file in files
    }
    depths = dict.fromkeys(files, 0)
    while True:
        # Some file systems ignore case, and one result would overwrite another there.
        files_by_id = defaultdict(list)
        for file, depth in depths.items():
            files_by_id[make_recording_id(names[file], depth).casefold()].append(file)
        collisions = [group for group in files_by_id.values() if len(group) > 1]
        if not collisions:
            return {make_recording_id(names[file], depth): file for file, depth in depths.items()}
        for group in collisions:
            min_depth = min(depths[file] for file in group)
            if all(min_depth >= len(file.absolute().parts) for file in group):
                raise InputError(f"{group[0]} and {group[1]} would have the same id; rename one")
            for file in group:
                depths[file] += depths[file] == min_depth


def _search_directory(directory: Path) -> list[Path]:
    media_files: list[Path] = []
    skipped: list[Path] = []
    for file in walk_files(directory):
        if MEDIA_SUFFIXES.fullmatch(file.suffix):
            media_files.append(file)
        elif not SIDECAR_SUFFIXES.fullmatch(file.suffix):
            (media_files if file.is_file() and has_sound(file) else skipped).append(file)
    if not media_files:
        raise InputError(f"{directory}: no audio or video files in this directory")
    if skipped:
        logger.warning("not audio, so skipped: %s", format_truncated_list(skipped, 20))
    return media_files


def walk_files(directory: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """The files, except hidden and recipe-generated ones. Directory links are followed once."""
    visited = set() if visited is None else visited
    visited.add(directory.resolve())
    for entry in sorted(directory.iterdir()):
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in visited and not os.path.lexists(get_recipe_marker_path(entry)):
            yield from walk_files(entry, visited)


def get_recipe_marker_path(directory: Path) -> Path:
    """The marker of a generated directory. It has the directory's name, so a copy is the user's."""
    return directory / f".generated.{directory.name}"
