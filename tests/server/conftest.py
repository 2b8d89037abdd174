import io
import socket
import threading
from contextlib import ExitStack

import httpx2
import numpy as np
import pytest
import soundfile

from dialogue import ANN, BOB, make_dialogue
from floorholder.config.settings import Settings
from floorholder.server.app import Server
from floorholder.server.limits import Limits
from floorholder.server.service import Service
from floorholder.transcripts import asr_results


@pytest.fixture
def start_server(segmenter_file, monkeypatch):
    """A function that starts a server on loopback, in a thread, and returns a client for it."""
    # A service turns this cache off for the process. Restore it for the other tests.
    monkeypatch.setattr(asr_results, "_max_recent_results", asr_results._max_recent_results)

    def start_thread(settings=None, api_key=None, **limits):
        server = Server(Service(settings or Settings(), Limits(**limits)), api_key)
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return stack.enter_context(httpx2.Client(base_url=url, timeout=120, trust_env=False))

    with ExitStack() as stack:
        yield start_thread


@pytest.fixture(scope="session")
def encode_wav():
    def encode_samples(samples):
        soundfile.write(buffer := io.BytesIO(), samples, 16000, format="WAV")
        return buffer.getvalue()

    return encode_samples


@pytest.fixture(scope="session")
def pcm():
    """Two speakers, for 3 s each."""
    return (make_dialogue(ANN, BOB)[0] * 32767).astype(np.int16)


@pytest.fixture(scope="session")
def wav(pcm, encode_wav):
    return encode_wav(pcm)
