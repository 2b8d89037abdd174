"""AMI's preparation and downloads, against a local server that has the real hosts' layout."""

import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile

from floorholder.common.errors import InputError
from floorholder.turns import Turn
from libs.corpora import download
from libs.corpora.ami import prepare_ami
from libs.corpora.corpus import read_corpus

SCRIPT = Path(__file__).resolve().parents[2] / "local" / "prepare_ami.py"
SPLIT = {"train": ["EN2001a", "IS1003b"], "dev": ["IB4001"], "test": ["ES2004a"]}
AUDIO = "ami/AMICorpusMirror/amicorpus"
SETUP = "pyannote/AMI-diarization-setup/main"
ANNOTATIONS = "ami/AMICorpusAnnotations/ami_public_manual_1.6.2.zip"
TEST_WAV = f"{AUDIO}/ES2004a/audio/ES2004a.Mix-Headset.wav"
SPEAKERS = """<nite:root xmlns:nite="http://nite.sourceforge.net/">
<meeting observation="EN2001a"><speaker nxt_agent="A" global_name="MEE014"/></meeting>
<meeting observation="ES2004a"><speaker nxt_agent="A" global_name="MEE014" role="PM"/></meeting>
</nite:root>"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        range_header = self.headers["Range"]
        server.requests.append((name, range_header))
        if not (server.root / name).is_file():
            return self.send_error(404)
        body = (server.root / name).read_bytes()
        start = (
            int(range_header[len("bytes=") : -1]) if range_header and server.supports_ranges else 0
        )
        if start and start >= len(body):
            return self.send_error(416)
        if (
            name == TEST_WAV
            and server.unavailable_offset is not None
            and start >= server.unavailable_offset
        ):
            return self.send_error(503)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body) - start)
        self.end_headers()
        self.wfile.write(body[start:][: server.max_response_bytes if name == TEST_WAV else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server_root(tmp_path):
    root = tmp_path / "hosted"

    def create_parent(name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    rng = np.random.default_rng(0)
    for name, meetings in SPLIT.items():
        create_parent(f"{SETUP}/lists/{name}.meetings.txt").write_text("\n".join(meetings) + "\n")
        for meeting in meetings:
            line = f"SPEAKER {meeting} 1 0.25 0.5 <NA> <NA> MEE014 <NA> <NA>\n"
            create_parent(f"{SETUP}/only_words/rttms/{name}/{meeting}.rttm").write_text(line)
            create_parent(f"{SETUP}/uems/{name}/{meeting}.uem").write_text(
                f"{meeting} 1 0.000 1.000\n"
            )
            for signal in ["Mix-Headset"] + ["Array1-01"] * (meeting != "IS1003b"):
                path = create_parent(f"{AUDIO}/{meeting}/audio/{meeting}.{signal}.wav")
                soundfile.write(path, rng.uniform(-0.5, 0.5, 16000), 16000)
    with zipfile.ZipFile(create_parent(ANNOTATIONS), "w") as archive:
        archive.writestr("corpusResources/meetings.xml", SPEAKERS)
    return root


@pytest.fixture(autouse=True)
def server(server_root, monkeypatch):
    """Used by every test, so that none can reach the real hosts."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root, server.requests = server_root, []
        server.supports_ranges, server.max_response_bytes, server.unavailable_offset = (
            True,
            None,
            None,
        )
        monkeypatch.setenv("AMI_URL", f"http://127.0.0.1:{server.server_port}/ami/")
        monkeypatch.setenv("AMI_SETUP_URL", f"http://127.0.0.1:{server.server_port}/{SETUP}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "_BACKOFF_SECONDS", 0)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def has_complete_audio(directory, server_root):
    return (directory / "test/audio/ES2004a.wav").read_bytes() == (
        server_root / TEST_WAV
    ).read_bytes()


def list_requested_ranges(server):
    return [range_header for name, range_header in server.requests if name == TEST_WAV]


def test_script_downloads_the_split_with_references_and_roles(tmp_path, server_root):
    subprocess.run([sys.executable, SCRIPT, "my ami"], check=True, cwd=tmp_path)
    corpora = {name: read_corpus(tmp_path / "my ami" / name) for name in SPLIT}
    assert {name: list(corpus.audio) for name, corpus in corpora.items()} == SPLIT
    assert corpora["test"].reference == {"ES2004a": [Turn(0.25, 0.75, "MEE014")]}
    assert corpora["test"].uem == {"ES2004a": [(0, 1)]}
    assert corpora["test"].roles == {"ES2004a": {"MEE014": "PM"}}
    assert corpora["train"].roles == {}
    assert has_complete_audio(tmp_path / "my ami", server_root)


def test_a_second_run_fetches_nothing(tmp_path, server):
    prepare_ami(tmp_path, "headset")
    server.requests.clear()
    prepare_ami(tmp_path, "headset")
    assert server.requests == []


def test_distant_replaces_headset_and_warns_about_missing_meeting(tmp_path, caplog):
    prepare_ami(tmp_path, "headset")
    prepare_ami(tmp_path, "distant")
    train = read_corpus(tmp_path / "train")
    assert list(train.audio) == list(train.reference) == list(train.uem) == ["EN2001a"]
    assert train.audio["EN2001a"].resolve().name == "EN2001a.Array1-01.wav"
    assert "IS1003b is left out" in caplog.text


def test_broken_connections_are_resumed(tmp_path, server_root, server):
    server.max_response_bytes = 6000
    prepare_ami(tmp_path, "headset")
    assert list_requested_ranges(server) == [
        None,
        *(f"bytes={n}-" for n in range(6000, 32000, 6000)),
    ]
    assert has_complete_audio(tmp_path, server_root)


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_failed_run_writes_no_corpus_and_next_run_resumes(
    tmp_path, server_root, server, supports_ranges
):
    server.max_response_bytes = server.unavailable_offset = 10000
    with pytest.raises(InputError, match=r"Mix-Headset.wav: .*503.*run again"):
        prepare_ami(tmp_path, "headset")
    assert not (tmp_path / "train").exists()

    server.supports_ranges, server.max_response_bytes, server.unavailable_offset = (
        supports_ranges,
        None,
        None,
    )
    server.requests.clear()
    prepare_ami(tmp_path, "headset")
    assert server.requests == [(TEST_WAV, "bytes=10000-")]
    assert has_complete_audio(tmp_path, server_root)


def test_download_fails_after_stalled_attempts(tmp_path, server):
    server.supports_ranges, server.max_response_bytes = False, 6000
    with pytest.raises(InputError, match="the connection closed early"):
        prepare_ami(tmp_path, "headset")


def test_oversized_partial_file_is_downloaded_again(tmp_path, server_root):
    part = tmp_path / "download/amicorpus/ES2004a/audio/ES2004a.Mix-Headset.wav.part"
    part.parent.mkdir(parents=True)
    part.write_bytes(bytes(50000))
    prepare_ami(tmp_path, "headset")
    assert has_complete_audio(tmp_path, server_root)


def test_http_404_is_not_retried(tmp_path, server_root, server):
    (server_root / TEST_WAV).unlink()
    with pytest.raises(InputError, match=r"ES2004a.Mix-Headset.wav: .*404"):
        prepare_ami(tmp_path, "headset")
    assert list_requested_ranges(server) == [None]


def test_a_copy_on_disk_needs_no_network(tmp_path, server_root, server):
    copy = (server_root / AUDIO).parent
    (server_root / SETUP).rename(copy / "AMI-diarization-setup")
    (copy / "roles.tsv").write_text("meeting\tspeaker\trole\nIB4001\tMEE014\tui\n")
    prepare_ami(tmp_path, "headset", audio_dir=copy)
    assert server.requests == []
    assert (tmp_path / "test/audio/ES2004a.wav").samefile(server_root / TEST_WAV)
    assert read_corpus(tmp_path / "dev").roles == {"IB4001": {"MEE014": "UI"}}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (TEST_WAV, None, "ES2004a.Mix-Headset.wav: no such file"),
        (f"{SETUP}/lists/dev.meetings.txt", "<html>", "dev.meetings.txt:1: not the id"),
        (f"{SETUP}/uems/dev/IB4001.uem", "", "IB4001.uem: has no line for IB4001"),
        (ANNOTATIONS, "<html>", "not AMI's annotations"),
    ],
)
def test_damaged_copy_is_rejected(tmp_path, server_root, name, text, message):
    if text is None:
        (server_root / name).unlink()
    else:
        (server_root / name).write_text(text)
    with pytest.raises(InputError, match=message):
        prepare_ami(
            tmp_path, "headset", server_root / AUDIO, server_root / SETUP, server_root / ANNOTATIONS
        )
