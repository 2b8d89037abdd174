"""The default voice model, in new processes, against a hub on loopback with a stand-in `large`."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from dialogue import ANN, BOB, save_audio
from floorholder.hub.segmenter import load_graphs
from floorholder.storage.user_cache import get_cache_directory
from loopback_hub import Hub, serve_hub
from recipe_support import make_corpus, run_recipe
from stand_in_model import DIMENSION, build_stand_in_model

WARNING = "using the voice model small"
PRELUDE = """
import floorholder
from floorholder.cli import main
from floorholder.models.voice_model import load_shipped_network, select_voice_model
from floorholder.config.settings import Settings
"""
PRINT_DEFAULT = "print(select_voice_model(Settings()).name)"


@dataclass
class Sandbox:
    """A user's caches, which hold only the segmenter, and the hub that they reach."""

    hub: Hub
    directory: Path

    def serve_as_large(self, model: bytes) -> None:
        self.hub.file_content = model
        (self.directory / "sitecustomize.py").write_text(
            "from floorholder.hub import voice_model\n"
            f"voice_model.LARGE_SHA256 = {hashlib.sha256(model).hexdigest()!r}\n"
        )

    @property
    def environment(self) -> dict[str, str]:
        return {
            "FLOORHOLDER_VOICE_MODEL": "",
            "HF_ENDPOINT": f"http://127.0.0.1:{self.hub.server_port}",
            "HF_HOME": str(self.directory / "hub"),
            "HF_HUB_CACHE": str(self.directory / "hub"),
            "HF_HUB_OFFLINE": "0",
            "XDG_CACHE_HOME": str(self.directory / "cache"),
            "PYTHONPATH": str(self.directory),
        }

    def run_python(self, code: str) -> subprocess.CompletedProcess[str]:
        process = subprocess.run(
            [sys.executable, "-c", PRELUDE + code],
            cwd=self.directory,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert process.returncode == 0, process.stderr
        return process


@pytest.fixture
def sandbox(tmp_path, segmenter_file):
    load_graphs()
    (tmp_path / "cache/floorholder").mkdir(parents=True)
    for path in get_cache_directory().glob("segmenter-*.zip"):
        (tmp_path / "cache/floorholder" / path.name).symlink_to(path)
    save_audio(tmp_path / "talk.wav", ANN, BOB)
    with serve_hub() as hub:
        sandbox = Sandbox(hub, tmp_path)
        sandbox.serve_as_large(build_stand_in_model())
        yield sandbox


def test_default_is_large_and_is_downloaded_once(sandbox):
    process = sandbox.run_python("main('diarize talk.wav -o out --format json'.split())")
    exported = json.loads((sandbox.directory / "out/talk.json").read_text())
    assert exported["settings"]["voice_model"] == "large"
    assert exported["models"]["voice"] == hashlib.sha256(sandbox.hub.file_content).hexdigest()[:12]
    assert WARNING not in process.stderr

    sandbox.hub.request_count = 0
    code = """
result = floorholder.diarize("talk.wav")
print(result.settings["voice_model"], result.embeddings.shape[1])
"""
    assert sandbox.run_python(code).stdout.split() == ["large", str(DIMENSION)]
    assert sandbox.hub.request_count == 0


def test_http_403_causes_one_request_and_one_warning(sandbox):
    sandbox.hub.status = 403
    code = "for _ in range(2): print(floorholder.diarize('talk.wav').settings['voice_model'])"
    process = sandbox.run_python(code)
    assert process.stdout.split() == ["small", "small"]
    [line] = process.stderr.splitlines()
    assert WARNING in line and "403" in line
    assert sandbox.run_python(PRINT_DEFAULT).stderr == process.stderr
    assert sandbox.hub.request_count == 1

    sandbox.hub.status = 200
    [failure_path] = sandbox.directory.glob("cache/floorholder/download-failure-*")
    os.utime(failure_path, (0, 0))
    assert sandbox.run_python(PRINT_DEFAULT).stdout == "large\n"


@pytest.mark.parametrize(("failure", "request_count"), [("closed", 0), ("hangs", 1), ("stalls", 2)])
def test_unresponsive_hub_is_not_retried(sandbox, failure, request_count):
    sandbox.hub.status = None if failure == "hangs" else 200
    sandbox.hub.stalls = failure == "stalls"
    if failure == "closed":
        sandbox.hub.shutdown()
        sandbox.hub.server_close()
    process = sandbox.run_python(PRINT_DEFAULT)
    assert process.stdout == "small\n"
    [line] = process.stderr.splitlines()
    assert WARNING in line
    assert sandbox.hub.request_count == request_count


def test_only_default_model_falls_back_after_failed_validation(sandbox):
    sandbox.serve_as_large(build_stand_in_model("RandomNormalLike"))
    explicit_run = "print(main('diarize talk.wav -o out --voice-model large'.split()))"
    process = sandbox.run_python(f"{PRINT_DEFAULT}\n{explicit_run}")
    assert process.stdout.split() == ["small", "1"]
    assert process.stderr.count("does not tell the sample voices apart") == 2


def test_small_custom_embedding_and_paper_download_nothing(sandbox):
    code = """
network = load_shipped_network()
for options in {"voice_model": "small"}, {"embedding": lambda e: network(e)}, {"config": "paper"}:
    print(floorholder.diarize("talk.wav", **options).settings["voice_model"])
"""
    process = sandbox.run_python(code)
    assert process.stdout.split() == ["small", "None", "None"]
    assert sandbox.hub.request_count == 0


def test_download_command_ignores_failure_marker(sandbox):
    sandbox.hub.status = 403
    process = sandbox.run_python(f"{PRINT_DEFAULT}\nprint(main(['download']))")
    assert process.stdout.split() == ["small", "1"]
    assert sandbox.hub.request_count == 2
    sandbox.hub.status = 200
    assert sandbox.run_python("print(main(['download']))").stdout == "0\n"
    sandbox.hub.status = 403
    assert sandbox.run_python(PRINT_DEFAULT).stdout == "large\n"


@pytest.mark.parametrize(("status", "expected"), [(403, "small"), (200, "large")])
def test_recipe_run_keeps_initially_selected_model(sandbox, status, expected):
    work, corpus = sandbox.directory / "work", make_corpus(sandbox.directory / "set", roles=False)
    (sandbox.directory / expected).mkdir()  # a directory must not shadow the model's name
    sandbox.hub.status = status
    options = "--data", corpus, "--nj", 2, "--stop-stage", 1
    output = run_recipe(work, *options, env=sandbox.environment)
    assert output.count(WARNING) == (expected == "small")

    sandbox.hub.status = 200
    assert sandbox.run_python("print(main(['download']))").stdout == "0\n"
    for stages in ("--stage", 1, "--stop-stage", 1), ("--stage", 3, "--stop-stage", 6):
        output = run_recipe(work, *stages, env=sandbox.environment)
        assert "warning" not in output
        assert f"--voice-model={expected}\n" in (work / "exp/set/settings.conf").read_text()
    assert f"Voice model: `{expected}`" in (work / "exp/RESULTS.md").read_text()
