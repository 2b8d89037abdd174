"""A `floorholder serve` on loopback, for the benchmarks."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from libs.measure.timing import PROGRAM


@contextmanager
def start_server(stream_count: int = 1) -> Iterator[tuple[str, int]]:
    """Yield the server's address and its process id."""
    from floorholder.server.middleware import API_KEY_VARIABLE  # needs the extra `serve`

    command = [str(PROGRAM), "serve", "--port", "0", "--max-streams", str(stream_count)]
    environment = os.environ | {API_KEY_VARIABLE: ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            line = next(line for line in server.stderr or () if line.startswith("listening"))
            yield line.strip().rpartition("/")[2], server.pid
        finally:
            server.terminate()
