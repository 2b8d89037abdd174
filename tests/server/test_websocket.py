import json

import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

import floorholder


def open_stream(client, query="", **options):
    return connect(
        f"ws://{client.base_url.netloc.decode()}/v1/stream?{query}", proxy=None, **options
    )


def get_refusal_status(*arguments, **options):
    with pytest.raises(InvalidStatus) as refusal, open_stream(*arguments, **options):
        pass
    assert json.loads(refusal.value.response.body)["error"]["message"]
    return refusal.value.response.status_code


def test_pcm_cut_at_any_byte_gives_the_pieces_of_the_python_call(start_server, pcm):
    stream, content = floorholder.Stream(16000, latency=2), pcm.tobytes()
    expected = [piece._asdict() for piece in stream.push(pcm) + stream.flush()]
    with open_stream(start_server(), "latency=2") as websocket:
        for start in range(0, len(content), 9999):
            websocket.send(content[start : start + 9999])
        first_message = websocket.recv(60)
        websocket.send("end")
        assert list(map(json.loads, [first_message, *websocket])) == expected
        assert websocket.close_code == 1000


def test_the_handshake_is_checked(start_server, caplog):
    client = start_server(max_streams=1)
    assert get_refusal_status(client, origin="https://example.test") == 403
    for query in "voices=/tmp", "voice_model=large", "latency=0.1", "sample_rate=1":
        assert get_refusal_status(client, query) == 400
    with open_stream(client):
        assert get_refusal_status(client) == 429
    client = start_server(api_key="test-key")
    assert get_refusal_status(client) == 401
    with open_stream(client, additional_headers={"Authorization": "Bearer test-key"}):
        assert client.get("/health").json()["streams"] == 1
    assert not caplog.records


@pytest.mark.parametrize(
    ("messages", "code"),
    [(["stop"], "bad_request"), ([bytes(32002)], "content_too_large"), ([], "request_timeout")],
    ids=["text", "duration", "idle"],
)
def test_an_error_is_sent_before_the_close(start_server, messages, code):
    with open_stream(start_server(max_stream_duration=1, idle_timeout=1)) as websocket:
        for message in messages:
            websocket.send(message)
        assert json.loads(websocket.recv(60))["error"]["code"] == code
        with pytest.raises(ConnectionClosedError, match="1008"):
            websocket.recv(60)
