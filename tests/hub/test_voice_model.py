import hashlib

import huggingface_hub.constants
import pytest

from floorholder.common.errors import InputError
from floorholder.hub import voice_model
from floorholder.hub.voice_model import find_voice_model


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A fake of the hub's files, with the real client's cache in front of it."""
    files = {}

    def fake_download(repository, file, revision=None, **_):
        files.setdefault("revisions", []).append(revision)
        directory = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
        path = directory / "snapshots" / ("0" * 40) / file
        for target, text in (path, files[repository][file]), (directory / "refs/main", "0" * 40):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text)
        return str(path)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda name, **_: list(files[name]))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fake_download)
    return files


def test_cached_repository_needs_no_network(hub):
    hub["lab/voice-1.0"] = {"README.md": "", "onnx/voice.onnx": "weights"}
    path = find_voice_model("lab/voice-1.0")
    hub.clear()
    assert find_voice_model("lab/voice-1.0") == path
    assert path.read_text() == "weights"


def test_repository_with_several_models_requires_file_name(hub):
    hub["lab/two"] = {"a.onnx": "a", "b.onnx": "b"}
    with pytest.raises(InputError, match=r"name one, as lab/two:a\.onnx"):
        find_voice_model("lab/two")
    assert find_voice_model("lab/two:b.onnx").read_text() == "b"
    with pytest.raises(InputError, match="no such file here, nor from"):
        find_voice_model("lab/none")
    with pytest.raises(InputError, match="no such file, and not a repository"):
        find_voice_model("models/mistyped.onnx")


def test_revision_is_forwarded_and_telemetry_is_disabled(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    hub["lab/two"] = {"a.onnx": "a", "b.onnx": "b"}
    assert find_voice_model("lab/two@v2.0:a.onnx").read_text() == "a"
    assert hub["revisions"] == ["v2.0"]
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY


def test_large_has_pinned_revision_and_verified_digest(hub, monkeypatch, tmp_path):
    repository, file, revision = voice_model.LARGE
    (tmp_path / "large").mkdir()  # a directory must not shadow the model's name
    hub[repository] = {file: "weights"}
    with pytest.raises(InputError, match=r"cannot get .*campplus.*damaged"):
        find_voice_model("large")
    monkeypatch.setattr(voice_model, "LARGE_SHA256", hashlib.sha256(b"weights").hexdigest())
    assert find_voice_model("large").read_text() == "weights"
    assert set(hub["revisions"]) == {revision}
