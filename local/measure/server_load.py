#!/usr/bin/env python3
"""Load a `floorholder serve` of its own, on loopback, with live streams or with requests.

Reads a recording. Prints its measurements, and fails if a check does. It needs Linux's /proc, the
extra `serve`, and an otherwise idle machine.
"""

import http.client
import io
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile
from websockets.sync.client import connect

from floorholder.audio.reading import read_mono
from floorholder.common.arrays import SAMPLE_RATE, Ints
from floorholder.common.console import Parser, run_program
from floorholder.streaming.schedule import DEFAULT_LATENCY
from libs.measure.memory import read_resident_megabytes
from libs.measure.server import start_server
from libs.measure.timing import PROGRAM

MESSAGE_SAMPLES = SAMPLE_RATE // 50
CLIP_COUNT, MEMORY_SAMPLE_COUNT = 7, 5
BOUNDARY = "floorholder-boundary"


def run_stream(address: str, samples: Ints, start_time: float) -> list[float]:
    """Send in real time from `start_time`. Return the age of each piece's start on arrival."""
    with (
        connect(f"ws://{address}/v1/stream", proxy=None) as websocket,
        ThreadPoolExecutor() as pool,
    ):
        receiver = pool.submit(lambda: [(time.monotonic(), message) for message in websocket])
        for end in range(MESSAGE_SAMPLES, len(samples) + 1, MESSAGE_SAMPLES):
            time.sleep(max(start_time + end / SAMPLE_RATE - time.monotonic(), 0))
            websocket.send(samples[end - MESSAGE_SAMPLES : end].tobytes())
        websocket.send("end")
        return [
            arrival_time - start_time - json.loads(message)["start"]
            for arrival_time, message in receiver.result()
        ]


def measure_streams(address: str, pid: int, samples: Ints, count: int, seconds: int) -> bool:
    """A stream is behind if computation and queueing ever add more than the latency again."""

    def run_client(index: int) -> list[float]:
        clip = np.resize(np.roll(samples, -index * len(samples) // count), seconds * SAMPLE_RATE)
        return run_stream(address, clip, start_time + index / count * DEFAULT_LATENCY)

    start_time = time.monotonic() + 3  # for the handshakes
    with ThreadPoolExecutor(count) as pool:
        delays = list(pool.map(run_client, range(count)))
    behind_count = sum(max(stream_delays) > 2 * DEFAULT_LATENCY for stream_delays in delays)
    median, p99, maximum = np.percentile(np.concatenate(delays), [50, 99, 100])
    print(f"{count} streams of {seconds} s, {behind_count} behind")
    print(f"latency: median {median:.2f} s, 99th percentile {p99:.2f} s, maximum {maximum:.2f} s")
    print(f"resident memory: {read_resident_megabytes(pid):.0f} MB")
    return not behind_count


def encode_form(name: str, content: bytes) -> bytes:
    head = f"--{BOUNDARY}\r\nContent-Disposition: form-data; name="
    text = f'{head}"format"\r\n\r\nrttm\r\n{head}"file"; filename="{name}"\r\n\r\n'
    return text.encode() + content + f"\r\n--{BOUNDARY}--\r\n".encode()


def build_cases(samples: Ints, seconds: int) -> dict[str, tuple[bytes, int, bytes | None]]:
    """Each case's request body, its expected status, and the command's RTTM if it has one."""
    files = {}
    for index in range(CLIP_COUNT):
        clip = np.roll(samples, -index * len(samples) // CLIP_COUNT)[: seconds * SAMPLE_RATE]
        soundfile.write(buffer := io.BytesIO(), clip, SAMPLE_RATE, format="WAV")
        files[f"clip{index}"] = buffer.getvalue()
    files["truncated_file"] = files["clip0"][: len(files["clip0"]) // 2]
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, f"{name}.wav").write_bytes(content)
        subprocess.run([PROGRAM, "diarize", directory, "-o", f"{directory}/out"], check=True)
        cases: dict[str, tuple[bytes, int, bytes | None]] = {
            name: (
                encode_form(name, content),
                200,
                Path(directory, f"out/{name}.rttm").read_bytes(),
            )
            for name, content in files.items()
        }
    return cases | {
        "corrupt_file": (encode_form("corrupt", b"corrupt\n" * 10_000), 400, None),
        "truncated_header": (encode_form("header", files["clip0"][:30]), 400, None),
        "truncated_form": (cases["clip0"][0][:-1000], 400, None),
    }


def measure_requests(
    address: str, pid: int, samples: Ints, count: int, seconds: int, client_count: int
) -> bool:
    """Every tenth request is one of the faulty cases."""
    cases = build_cases(samples, seconds)
    faulty_names = list(cases)[CLIP_COUNT:]

    def send_request(index: int) -> tuple[str, bool]:
        name = (
            f"clip{index % CLIP_COUNT}"
            if index % 10
            else faulty_names[index // 10 % len(faulty_names)]
        )
        body, expected_status, expected_rttm = cases[name]
        headers = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
        with closing(http.client.HTTPConnection(address)) as connection:
            connection.request("POST", "/v1/diarize", body, headers)
            response = connection.getresponse()
            return name, response.status == expected_status and expected_rttm in (
                None,
                response.read(),
            )

    failures, start_time = Counter[str](), time.monotonic()
    with ThreadPoolExecutor(client_count) as pool:
        for done_count, (name, is_correct) in enumerate(pool.map(send_request, range(count)), 1):
            failures[name] += not is_correct
            if done_count % max(count // MEMORY_SAMPLE_COUNT, 1) == 0:
                print(f"{done_count} requests: {read_resident_megabytes(pid):.0f} MB", flush=True)
    print(f"{time.monotonic() - start_time:.0f} s; wrong responses: {dict(+failures) or 0}")
    return not failures.total()


def main() -> int:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("load", choices=("streams", "requests"))
    add("audio", type=Path)
    add("--count", type=int, help="of streams (16) or of requests (1000)")
    add("--seconds", type=int, help="of each stream (600) or of each upload (10)")
    add("--clients", type=int, default=8, help="that send the requests (%(default)s)")
    arguments = parser.parse_args()
    samples = (read_mono(arguments.audio).clip(-1, 1) * 32767).astype(np.int16)
    count = arguments.count or (16 if arguments.load == "streams" else 1000)
    with start_server(count) as server:
        if arguments.load == "streams":
            return int(not measure_streams(*server, samples, count, arguments.seconds or 600))
        seconds = arguments.seconds or 10
        return int(not measure_requests(*server, samples, count, seconds, arguments.clients))


if __name__ == "__main__":
    sys.exit(run_program(main))
