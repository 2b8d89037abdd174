"""The segmenter's download, verified by its digest, and the cache of its rebuilt graphs."""

from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.common.hashing import compute_file_digest
from floorholder.hub.download import convert_hub_errors, download_checked
from floorholder.storage.user_cache import load_cached_values

REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
FILE = "onnx/model.onnx"
REVISION = "733a93b6473d019a773298e08cefa686894b1854"
SHA256 = "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25"
VERSION = f"{SHA256[:12]}-3"
"""The original file's digest, and a version number of the graphs that are built from it."""

_GRAPH_NAMES = ("filters", "convolutions", "recurrent")


class SegmenterUnavailable(InputError):
    """The segmenter is not cached, and cannot be downloaded."""


def fetch_segmenter(local_path: Path | None = None) -> Path:
    """The original ONNX file: `local_path`, or the hub's. A corrupt download is repeated."""
    if local_path is not None:
        if not local_path.is_file():
            raise InputError(f"{local_path}: no such file")
        if compute_file_digest(local_path) != SHA256:
            raise InputError(f"{local_path}: is not {FILE} of {REPOSITORY}; its SHA-256 differs")
        return local_path
    description = f"cannot get the segmenter, {FILE} of {REPOSITORY} on huggingface.co"
    advice = "; give a copy with --segmenter FILE, or run the papers' system with --config paper"
    with convert_hub_errors(description, advice, SegmenterUnavailable):
        return download_checked(REPOSITORY, FILE, REVISION, SHA256)


def load_graphs(local_path: Path | None = None) -> list[bytes]:
    """The outputs of `build_graphs`, built once and then cached."""
    if local_path is not None:
        fetch_segmenter(local_path)

    def download_and_build() -> dict[str, bytes]:
        from floorholder.segmentation.graphs import build_graphs

        return build_graphs(fetch_segmenter(local_path))

    return load_cached_values(f"segmenter-{VERSION}", _GRAPH_NAMES, download_and_build)
