"""Recovery from corrupt files in the hub's cache and in ours, against a hub on loopback."""

import hashlib

import huggingface_hub.constants
import pytest

from corruption import CORRUPTIONS
from floorholder.common.errors import InputError
from floorholder.hub import segmenter, voice_model
from loopback_hub import serve_hub

WEIGHTS = bytes(range(256))
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()
GIT_SHA1 = hashlib.sha1(b"blob 256\0" + WEIGHTS).hexdigest()
GRAPHS = {name: name.encode() * 50 for name in ("filters", "convolutions", "recurrent")}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serve_hub() as hub:
        endpoint = f"http://127.0.0.1:{hub.server_port}"
        for name, value in {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: ["voice.onnx"])
        monkeypatch.setattr(voice_model, "LARGE_SHA256", SHA256)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        hub.file_content, hub.etag = WEIGHTS, SHA256
        yield hub


@pytest.fixture(params=CORRUPTIONS)
def corrupt_file(request, tmp_path):
    def corrupt_match(pattern):
        [path] = tmp_path.glob(pattern)
        path.write_bytes(CORRUPTIONS[request.param](path.read_bytes()))

    return corrupt_match


@pytest.fixture
def load_graphs(tmp_path, monkeypatch):
    """`segmenter.load_graphs`, with tiny graphs in place of the real ones."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(segmenter, "fetch_segmenter", lambda _: None)
    monkeypatch.setattr("floorholder.segmentation.graphs.build_graphs", lambda _: GRAPHS)
    return segmenter.load_graphs


@pytest.mark.parametrize(
    ("name", "etag", "pattern"),
    [
        ("large", "opaque", "blobs/*"),
        ("lab/model", SHA256, "blobs/*"),
        ("lab/model:voice.onnx", GIT_SHA1, "blobs/*"),
        ("lab/model", SHA256, "refs/main"),
        ("lab/model:voice.onnx", SHA256, "refs/main"),
    ],
    ids=["pinned", "LFS blob", "git blob", "ref", "ref of named file"],
)
def test_corrupt_hub_file_is_downloaded_once_more(hub, corrupt_file, name, etag, pattern):
    hub.etag = etag
    voice_model.find_voice_model(name)
    corrupt_file(f"hub/models--*/{pattern}")
    assert voice_model.find_voice_model(name).read_bytes() == WEIGHTS
    hub.request_count = 0
    assert voice_model.find_voice_model(name).read_bytes() == WEIGHTS
    assert hub.request_count == 0


def test_corrupt_failure_marker_does_not_block_download(hub, corrupt_file):
    hub.status = 403
    for _ in range(2):
        with pytest.raises(InputError, match="403"):
            voice_model.find_default_model()
    assert hub.request_count == 1
    hub.status = 200
    corrupt_file("floorholder/download-failure-*")
    assert voice_model.find_default_model().read_bytes() == WEIGHTS


def test_unwritable_failure_marker_keeps_download_error(hub, tmp_path):
    (tmp_path / "floorholder").touch()
    hub.status = 403
    with pytest.raises(InputError, match="403"):
        voice_model.find_default_model()


def test_corrupt_graph_cache_is_rebuilt(load_graphs, corrupt_file, tmp_path):
    load_graphs()
    corrupt_file("floorholder/*.zip")
    assert load_graphs() == [*GRAPHS.values()]
    assert GRAPHS["filters"] in next(tmp_path.glob("floorholder/*.zip")).read_bytes()


def test_graphs_survive_corruption_of_any_zip_directory_byte(load_graphs, tmp_path):
    load_graphs()
    [path] = tmp_path.glob("floorholder/*.zip")
    content = path.read_bytes()
    for index, byte in list(enumerate(content))[-80:]:  # the last entry and the end record
        path.write_bytes(content[:index] + bytes([byte ^ 0xFF]) + content[index + 1 :])
        assert load_graphs() == [*GRAPHS.values()]


def test_graphs_load_without_writable_cache(load_graphs, tmp_path):
    (tmp_path / "floorholder").touch()
    assert load_graphs() == [*GRAPHS.values()]
