import pytest

from floorholder.common.errors import InputError
from floorholder.hub import download
from floorholder.hub import segmenter as segmenter_hub


def test_local_file_with_wrong_digest_is_rejected(tmp_path):
    (tmp_path / "other.onnx").write_bytes(b"something else")
    with pytest.raises(InputError, match=r"other\.onnx.*SHA-256"):
        segmenter_hub.load_graphs(tmp_path / "other.onnx")


def test_cached_graphs_equal_built_graphs(segmenter_file, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    graphs = segmenter_hub.load_graphs(segmenter_file)
    monkeypatch.delattr("floorholder.segmentation.graphs.build_graphs")
    assert segmenter_hub.load_graphs(segmenter_file) == graphs


def test_corrupt_download_is_repeated_once(segmenter_file, tmp_path, monkeypatch):
    truncated_path = tmp_path / "cut.onnx"
    truncated_path.write_bytes(segmenter_file.read_bytes()[:1000])
    monkeypatch.setattr(
        download, "download_file", lambda *a, **_: segmenter_file if a[-1] else truncated_path
    )
    assert segmenter_hub.fetch_segmenter() == segmenter_file
    monkeypatch.setattr(download, "download_file", lambda *a, **_: truncated_path)
    with pytest.raises(segmenter_hub.SegmenterUnavailable, match=r"damaged.*--config paper"):
        segmenter_hub.fetch_segmenter()
