import io
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import soundfile

import floorholder
from dialogue import ANN, BOB, make_dialogue
from floorholder.cli import main
from floorholder.streaming.sources import read_container_blocks

pytestmark = pytest.mark.usefixtures("segmenter_file")


@pytest.fixture(scope="module")
def pcm():
    return (make_dialogue(ANN, BOB, seconds=2)[0] * 32767).astype("<i2")


def open_pipe():
    read_descriptor, write_descriptor = os.pipe()
    return os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb", buffering=0)


def encode_audio(pcm, container_format, codec):
    buffer = io.BytesIO()
    options = {"page_duration": "20000"} if container_format == "ogg" else {}
    with av.open(buffer, "w", container_format, container_options=options) as container:
        stream = container.add_stream(codec, 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return buffer.getvalue()


def test_files_and_raw_pcm_give_the_lines_of_the_python_call(pcm, tmp_path, capsys):
    stream = floorholder.Stream(16000, recording="talk")
    expected = [piece._asdict() for piece in stream.push(pcm) + stream.flush()]
    soundfile.write(tmp_path / "talk.flac", pcm, 16000)
    (tmp_path / "talk.pcm").write_bytes(pcm.tobytes())
    for arguments in ["talk.flac", "-o", tmp_path / "out"], ["talk.pcm", "--sample-rate", 16000]:
        assert main(["stream", str(tmp_path / arguments[0]), *map(str, arguments[1:])]) == 0
        assert list(map(json.loads, capsys.readouterr().out.splitlines())) == expected != []
    assert (tmp_path / "out/talk.rttm").read_text() == stream.get_result().rttm()


@pytest.mark.parametrize(
    ("container_format", "codec"),
    [
        ("wav", "pcm_s16le"),
        ("ogg", "libopus"),
        ("webm", "libopus"),
        ("mp3", "mp3"),
        ("adts", "aac"),
    ],
)
def test_a_container_is_decoded_before_its_pipe_closes(pcm, container_format, codec):
    content = encode_audio(pcm, container_format, codec)
    reader, writer = open_pipe()

    def read_one_second(blocks):
        sample_count = 0
        while sample_count < 16000:
            sample_count += next(blocks).shape[1]

    with reader, ThreadPoolExecutor(1) as pool, writer:
        future = pool.submit(read_one_second, read_container_blocks(reader, "pipe", None))
        writer.write(content[: len(content) * 2 // 5])
        future.result(timeout=20)


def test_ctrl_c_on_an_open_pipe_flushes_and_writes_the_result(pcm, tmp_path):
    program = [sys.executable, "-c", "from floorholder.cli import program; exit(program())"]
    arguments = ["stream", "-", "--sample-rate", "16000", "-o", tmp_path, "--format", "json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*program, *arguments], **pipes) as process:
        process.stdin.write(pcm[:32000].tobytes())
        process.stdin.flush()
        while json.loads(process.stdout.readline())["end"] < 1.4:
            pass
        process.send_signal(signal.SIGINT)
        last_piece = json.loads(process.stdout.readlines()[-1])
        assert process.wait() == 130
    result = json.loads((tmp_path / "stdin.json").read_text())
    assert last_piece["end"] == result["duration"] == 2
    assert result["turns"][0]["speaker"] == last_piece["speaker"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "not audio or video"),
        (["--channel-count", "2"], "needs --sample-rate"),
        (["--latency", "0.1"], "0.5 seconds or more"),
        (["--transcribe", "tiny"], "need -o"),
        (["-o", "-"], "must be a directory"),
    ],
)
def test_errors_name_their_cause(arguments, cause, tmp_path, caplog):
    (tmp_path / "notes").write_text("no audio\n")
    assert main(["stream", str(tmp_path / "notes"), *arguments]) == 1
    assert cause in caplog.text


def test_raw_pcm_in_a_pipe_without_a_sample_rate_is_an_error():
    reader, writer = open_pipe()
    with writer:
        writer.write(np.arange(8000, dtype="<i2").tobytes())
    with reader, pytest.raises(floorholder.InputError, match="give --sample-rate"):
        list(read_container_blocks(reader, "pipe", None))


def test_a_wav_from_a_pipe_ends_at_its_declared_length(pcm):
    reader, writer = open_pipe()
    with writer:
        writer.write(encode_audio(pcm[:8000], "wav", "pcm_s16le") + b"LIST\4\0\0\0INFO")
    with reader:
        [samples] = np.hstack(list(read_container_blocks(reader, "pipe", None)))
    assert np.array_equal(samples * 32768, pcm[:8000])


def test_the_result_is_written_even_if_printing_fails(pcm, tmp_path, monkeypatch):
    def raise_error(_turn):
        raise OSError("no space left")

    monkeypatch.setattr("floorholder.streaming.wire_formats.format_turn", raise_error)
    soundfile.write(tmp_path / "talk.wav", pcm[:24000], 16000)
    assert main(["stream", str(tmp_path / "talk.wav"), "-o", str(tmp_path)]) == 1
    assert "speaker1" in (tmp_path / "talk.rttm").read_text()
