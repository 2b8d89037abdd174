"""Downloads from a hub on loopback, in a process with huge timeouts in its environment."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from loopback_hub import Hub, serve_hub

PROGRAM = """
import socket, sys
import huggingface_hub
from floorholder.hub.download import MAX_TIMEOUT, download_file
from floorholder.hub.voice_model import find_voice_model
from floorholder.hub.whisper import find_whisper

def check_timeout(self, seconds):
    assert seconds is not None and seconds <= MAX_TIMEOUT, f"socket timeout of {seconds} s"
    socket.SocketType.settimeout(self, seconds)

socket.socket.settimeout = check_timeout
hooks = list(huggingface_hub.get_session().event_hooks["request"])
try:
    print(eval(sys.argv[1]))
except Exception as error:
    print(f"{type(error).__name__}: {error}")
assert huggingface_hub.get_session().event_hooks["request"] == hooks
"""


@pytest.fixture
def hub() -> Iterator[Hub]:
    with serve_hub() as server:
        yield server


def evaluate_expression(expression: str, hub: Hub, cache_directory: Path) -> str:
    environment = os.environ | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(cache_directory),
        "HF_HUB_CACHE": str(cache_directory),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_ETAG_TIMEOUT": "1500000000",
        "HF_HUB_DOWNLOAD_TIMEOUT": "1500000000",
    }
    command = [sys.executable, "-c", PROGRAM, expression]
    return subprocess.check_output(command, env=environment, text=True, timeout=45).strip()


@pytest.mark.parametrize(
    "expression",
    [
        "download_file('lab/model', 'model.bin')",
        "find_voice_model('lab/model')",
        "find_whisper('lab/model') / 'model.bin'",
    ],
)
def test_every_socket_timeout_is_bounded(hub: Hub, tmp_path: Path, expression: str) -> None:
    assert evaluate_expression(f"({expression}).read_text()", hub, tmp_path) == '"weights"'


@pytest.mark.parametrize(("status", "cause"), [(None, "Timeout"), (403, "403"), (503, "503")])
def test_a_failing_hub_gets_one_request(
    hub: Hub, tmp_path: Path, status: int | None, cause: str
) -> None:
    hub.status = status
    assert cause in evaluate_expression("download_file('lab/model', 'a', timeout=2)", hub, tmp_path)
    assert hub.request_count == 1
