"""JSON files that name their format and its version, with one key on each line."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from floorholder.common.errors import InputError
from floorholder.formats.text import parse_json, read_text


def format_versioned(name: str, version: int, content: Mapping[str, Any]) -> str:
    items = {"format": name, "version": version, **content}.items()
    lines = [f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in items]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_versioned(
    path: Path, name: str, version: int | tuple[int, ...], description: str
) -> dict[str, Any]:
    """The file's content. A file of another format is reported as "not <description>"."""
    content = parse_json(read_text(path), path)
    if not isinstance(content, dict) or content.get("format") != name:
        raise InputError(f"{path}: not {description}")
    versions = version if isinstance(version, tuple) else (version,)
    if content.get("version") not in versions:
        expected = " or ".join(map(str, versions))
        raise InputError(f"{path}: format version {content.get('version')!r}, not {expected}")
    return content
