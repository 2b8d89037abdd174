"""/v1/diarize, the limits and the access checks, against a server on loopback."""

import http.client
import io
import socket
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pytest

from floorholder.audio.recording import Recording
from floorholder.cli import main
from floorholder.config.settings import Settings
from floorholder.server import service


def post_audio(client, content, headers=None, **fields):
    files = {"file": ("talk.wav", content)}
    return client.post("/v1/diarize", files=files, data=fields, headers=headers)


def get_error(response):
    error = response.json()["error"]
    assert list(error) == ["message", "type", "param", "code"]
    return response.status_code, error["message"]


def wait_until(predicate, timeout=30):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start_upload(client, declared_size, body=b""):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=30)
    headers = {"Content-Length": declared_size, "Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", "/v1/diarize", body, headers)
    return connection


def encode_multipart(content):
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    return head + content + b"\r\n--b--\r\n"


def test_exports_equal_the_commands(start_server, wav, tmp_path):
    (tmp_path / "talk.wav").write_bytes(wav)
    options = ["--format", "rttm,csv,docx,wav", "--num-speakers", "3"]
    assert main(["diarize", str(tmp_path / "talk.wav"), "-o", str(tmp_path), *options]) == 0
    client = start_server(Settings(max_speakers=1))
    for extension in "rttm", "csv", "docx":
        response = post_audio(client, wav, format=extension, num_speakers=3)
        assert response.content == (tmp_path / f"talk.{extension}").read_bytes()
    archive = zipfile.ZipFile(
        io.BytesIO(post_audio(client, wav, format="wav", num_speakers=3).content)
    )
    assert len(archive.namelist()) == 3
    assert all(archive.read(name) == (tmp_path / name).read_bytes() for name in archive.namelist())
    assert [row["name"] for row in post_audio(client, wav).json()["speakers"]] == ["speaker1"]


def test_a_file_name_gives_only_the_recording_id(start_server, encode_wav):
    client, content = start_server(), encode_wav(np.zeros(160))
    for filename, expected in ("../../my talk.wav", "my_talk"), ("..", "audio"):
        response = client.post("/v1/diarize", files={"file": (filename, content)})
        assert response.json()["recording"] == expected


def test_health_and_the_openapi_page(start_server):
    client = start_server()
    assert client.get("/health").json() == {"status": "ok", "requests": 0, "streams": 0}
    assert "openapi.json" in client.get("/docs").text
    operation = client.get("/openapi.json").json()["paths"]["/v1/diarize"]["post"]
    schema = operation["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert schema["required"] == ["file"] and "max_speakers" in schema["properties"]
    assert get_error(client.post("/v1/other"))[0] == 404


def test_bad_requests_get_400(start_server, wav):
    client = start_server()
    for content, fields, cause in [
        (b"", {}, "empty"),
        (b"not audio" * 99, {}, "not audio or video"),
        (wav[:30], {}, "talk: "),
        (wav, {"max_speakers": "0"}, "max_speakers"),
        (wav, {"merge_bias": "nan"}, "merge_bias"),
        (wav, {"format": "pdf"}, "format"),
        (wav, {"known_speaker_names": "Ann"}, "has 1 items"),
    ]:
        status, message = get_error(post_audio(client, content, **fields))
        assert status == 400 and cause in message
    assert get_error(client.post("/v1/diarize", json={"file": "a.wav"}))[0] == 400
    truncated = encode_multipart(wav)[:-1000]
    assert start_upload(client, len(truncated), truncated).getresponse().status == 400


def test_no_field_can_name_a_path_or_a_model(start_server, wav, tmp_path):
    client, names = start_server(), ["models", "segmenter", "voice_model", "voices", "roles"]
    names += ["config", "transcribe", "transcript", "speech", "corrections", "vocabulary", "file"]
    (tmp_path / "talk.wav").write_bytes(wav)
    for name in names:
        files = {"other" if name == "file" else "file": ("talk.wav", wav)}
        response = client.post("/v1/diarize", files=files, data={name: str(tmp_path / "talk.wav")})
        assert (response.status_code, response.json()["error"]["param"]) == (400, name)


def test_playlists_and_references_open_nothing(start_server, wav, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "private.wav").write_bytes(wav)
    client = start_server()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/private.wav"
        for target in path.name, str(path), url:
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:7\n#EXTINF:7,\n{target}\n#EXT-X-ENDLIST\n"
            for playlist in hls, f"ffconcat version 1.0\nfile '{target}'\n":
                assert post_audio(client, playlist.encode()).status_code == 400
            fields = {"known_speaker_names": "Ann", "known_speaker_references": target}
            assert "expected a data URL" in get_error(post_audio(client, wav, **fields))[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_missing_model_gives_503(start_server, wav, tmp_path):
    assert get_error(post_audio(start_server(), wav, words="true"))[0] == 503
    client = start_server(Settings(segmenter=tmp_path / "missing.onnx"))
    assert get_error(client.get("/health"))[0] == 503
    status, message = get_error(post_audio(client, wav))
    assert status == 503 and str(tmp_path) not in message


def test_an_internal_error_gives_500_and_its_message_is_not_logged(
    start_server, wav, monkeypatch, caplog
):
    def raise_error(*_):
        raise KeyError("confidential".upper())

    monkeypatch.setattr("floorholder.pipeline.stages.decode_speakers", raise_error)
    status, message = get_error(post_audio(start_server(), wav))
    assert status == 500 and "KeyError" in caplog.text
    assert "CONFIDENTIAL" not in caplog.text + message


def test_other_origins_and_hosts_get_403(start_server):
    client = start_server()
    for headers, expected_status in [
        ({"Origin": "https://example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "http://example.test", "Host": "example.test"}, 403),  # DNS rebinding
        ({"Origin": str(client.base_url).rstrip("/")}, 400),
    ]:
        response = post_audio(client, b"", headers)
        assert response.status_code == expected_status
        assert "access-control-allow-origin" not in response.headers


def test_an_api_key_is_required_once_set(start_server):
    client = start_server(api_key="test-key")
    for headers in {}, {"Authorization": "Bearer other"}, {"Authorization": b"Bearer \xe9"}:
        assert get_error(post_audio(client, b"", headers))[0] == 401
    headers = {"Authorization": "Bearer test-key", "Host": "example.test"}
    assert post_audio(client, b"", headers).status_code == 400
    assert client.get("/health").status_code == 200


def test_size_and_duration_limits_give_413(start_server, wav, monkeypatch):
    client = start_server(max_upload_mb=1, max_duration=5)
    assert start_upload(client, 1_000_001).getresponse().status == 413  # before any body is sent
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    chunks = iter([encode_multipart(bytes(1_000_001))])
    assert client.post("/v1/diarize", content=chunks, headers=headers).status_code == 413
    assert get_error(post_audio(client, wav))[0] == 413
    monkeypatch.setattr("floorholder.audio.recording.read_header_duration", lambda _: None)
    assert get_error(post_audio(client, wav))[0] == 413


def test_a_full_queue_gives_429_until_a_stalled_upload_times_out(start_server):
    client = start_server(max_queue=1, idle_timeout=2)
    client.get("/health")
    stalled = start_upload(client, 1000)
    wait_until(lambda: client.get("/health").json()["requests"])
    response = post_audio(client, b"")
    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert stalled.getresponse().status == 408
    assert post_audio(client, b"").status_code == 400


def test_a_disconnection_stops_the_work(start_server, monkeypatch, caplog):
    is_started, is_finished = threading.Event(), threading.Event()

    def read_blocks(_gaps):
        is_started.set()
        yield from repeat(np.zeros((1, 160_000), np.float32), 1000)
        is_finished.set()

    monkeypatch.setattr(service.Recording, "from_stream", lambda *_: Recording(read_blocks))
    client, body = start_server(), encode_multipart(b"")
    connection = start_upload(client, len(body), body)
    assert is_started.wait(60)
    connection.close()
    wait_until(lambda: not client.get("/health").json()["requests"])
    assert not is_finished.is_set() and not caplog.records


def test_concurrent_requests_get_their_own_results(start_server, pcm, encode_wav):
    client, durations = start_server(), [1, 2, 3, 4]
    uploads = [encode_wav(pcm[: seconds * 16000]) for seconds in durations]
    with ThreadPoolExecutor(4) as pool:
        responses = pool.map(post_audio, repeat(client), uploads)
    assert [response.json()["duration"] for response in responses] == durations
