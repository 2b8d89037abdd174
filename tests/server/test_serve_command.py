import base64
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from websockets.sync.client import connect

from floorholder.cli import main


def test_sigterm_finishes_the_work_and_nothing_is_left_or_logged(
    segmenter_file, pcm, wav, tmp_path
):
    program = [sys.executable, "-c", "from floorholder.cli import program; exit(program())"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "FLOORHOLDER_API_KEY": ""}
    options = {"env": environment, "cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    fields = {
        "known_speaker_names": "Confidential",
        "known_speaker_references": f"data:;base64,{base64.b64encode(wav).decode()}",
    }
    with subprocess.Popen([*program, "serve", "--port", "0"], **options) as process:
        try:
            url = process.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with (
                httpx2.Client(base_url=url, timeout=120, trust_env=False) as client,
                connect(url.replace("http", "ws") + "/v1/stream", proxy=None) as websocket,
                ThreadPoolExecutor(1) as pool,
            ):
                websocket.send(pcm[:24000].tobytes())
                assert json.loads(websocket.recv(60))["end"] < 1
                files = {"file": ("confidential.wav", wav[:-999])}
                request = pool.submit(client.post, "/v1/diarize", files=files, data=fields)
                while not client.get("/health").json()["requests"]:
                    assert not request.done()
                process.send_signal(signal.SIGTERM)
                assert json.loads(list(websocket)[-1])["end"] == 1.5
                assert websocket.close_code == 1001
                assert len(request.result().json()["speakers"]) == 2
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", "0.0.0.0"], "FLOORHOLDER_API_KEY must be set"),
        (["--host", ""], "FLOORHOLDER_API_KEY must be set"),
        (["--transcript", "."], "--transcript is not supported"),
        (["--max-queue", "0"], "at least 1"),
        (["--port", "70000"], "from 0 to 65535"),
    ],
)
def test_invalid_options_are_refused_before_binding(arguments, cause, monkeypatch, caplog):
    monkeypatch.setenv("FLOORHOLDER_API_KEY", "")
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it would listen"))
    assert main(["serve", *arguments]) == 1
    assert cause in caplog.text
