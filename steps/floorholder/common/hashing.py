"""SHA-256 digests, for cache keys and model versions."""

import hashlib
import json
from pathlib import Path


def compute_digest(value: object) -> str:
    """The digest of a JSON-serializable `value`."""
    return compute_text_digest(json.dumps(value, sort_keys=True))


def compute_text_digest(text: str) -> str:
    """The digest of the file that `write_text` would write for `text`."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
