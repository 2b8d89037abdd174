"""A Hugging Face hub on loopback."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

COMMIT = "1" * 40


class Hub(ThreadingHTTPServer):
    """Responds with `status`, or never if that is None."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.status: int | None = 200
        self.file_content: bytes | None = None
        self.etag: str | None = None
        self.stalls = False
        """Whether a transfer stops after its headers."""
        self.request_count = 0
        self.stopped = threading.Event()


class Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        self.server.request_count += 1
        if self.server.status is None:
            self.server.stopped.wait()
            return
        content: object = "weights"
        if "/tree/" in self.path:
            names = ("config.json", "model.bin", "voice.onnx")
            content = [{"type": "file", "path": name, "size": 9, "oid": name} for name in names]
        elif self.path.startswith("/api/"):
            content = {"id": "lab/model", "sha": COMMIT}
        body = self.server.file_content or json.dumps(content).encode()
        revision = re.search("[0-9a-f]{40}", self.path)
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", revision[0] if revision else COMMIT)
        self.send_header("ETag", self.server.etag or Path(self.path).stem)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET" and self.server.stalls:
            self.server.stopped.wait()
        elif self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@contextmanager
def serve_hub() -> Iterator[Hub]:
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.stopped.set()
            server.shutdown()
