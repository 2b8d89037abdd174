import io
import os
import socket
import struct
import subprocess
import sys
import wave

import av
import numpy as np
import pytest
import soundfile

from floorholder.audio import resampling
from floorholder.audio.reading import read_blocks, read_header_duration, read_mono, sample_blocks
from floorholder.common.errors import InputError

# name: container, codec, rate, muxer options
ENCODINGS = {
    "m4a": ("ipod", "aac", 48000, {"movflags": "faststart"}),
    "mp4": ("mp4", "aac", 48000, {}),
    "aac": ("adts", "aac", 44100, {}),
    "webm": ("webm", "libopus", 48000, {}),
    "webm without duration": ("webm", "libopus", 48000, {"live": "1"}),
    "opus": ("ogg", "libopus", 48000, {"page_duration": "200000"}),
    "flac": ("flac", "flac", 22050, {}),
    "mp3": ("mp3", "libmp3lame", 44100, {}),
    "mp3 without length": ("mp3", "libmp3lame", 44100, {"write_xing": "0"}),
    "wav": ("wav", "pcm_s16le", 16000, {}),
    "mkv": ("matroska", "flac", 16000, {}),
    "avi": ("avi", "pcm_s16le", 16000, {}),
    "flv": ("flv", "aac", 44100, {}),
    "caf": ("caf", "pcm_s16be", 16000, {}),
    "aiff": ("aiff", "pcm_s16be", 16000, {}),
}
DATA_SIZE = slice(40, 44)


def make_beep(rate, seconds=3.0):
    """440 Hz at half of full scale, from 1 s to 2 s."""
    time = np.arange(round(rate * seconds)) / rate
    return (0.5 * np.sin(2 * np.pi * 440 * time) * ((time >= 1) & (time < 2))).astype(np.float32)


def make_noise(length):
    return np.random.default_rng(0).integers(-9000, 9000, length).astype(np.int16)


def assert_is_beep(samples, tolerance):
    loud = np.flatnonzero(np.abs(samples) > 0.25) / 16000
    assert (loud[0], loud[-1], len(samples) / 16000) == pytest.approx((1, 2, 3), abs=tolerance)
    assert samples[20000:28000].std() == pytest.approx(0.5 / np.sqrt(2), rel=0.06)


def encode_file(path, encoding, samples=None, *, tracks=1, video=False, start=0):
    kind, codec, rate, options = ENCODINGS[encoding]
    film = "flv" if kind == "flv" else "mpeg4"
    samples = make_beep(rate) if samples is None else samples
    with av.open(str(path), "w", kind, container_options=options) as container:
        picture = container.add_stream(film, rate=1, width=16, height=16) if video else None
        # LAME then varies its bit rate.
        quality = {"flags": "+qscale", "global_quality": "472"} if kind == "mp3" else {}
        streams = [container.add_stream(codec, rate, quality, layout="mono") for _ in range(tracks)]
        if picture:
            make_frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            container.mux([*picture.encode(make_frame), *picture.encode(None)])
        for stream in streams:
            make_frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            make_frame.sample_rate, make_frame.pts = rate, start * rate
            container.mux([*stream.encode(make_frame), *stream.encode(None)])
    return path


def make_wav_bytes(samples, rate=16000):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, len(samples), "NONE", ""))
        writer.writeframes(samples.tobytes())
    return bytearray(file.getvalue())


def concatenate_blocks(blocks):
    return np.concatenate(list(blocks), axis=1)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_formats_are_judged_by_content_and_read_to_the_end(tmp_path, caplog, encoding):
    assert_is_beep(read_mono(encode_file(tmp_path / "wrong.ul", encoding)), tolerance=0.07)
    assert not caplog.records


@pytest.mark.parametrize(
    ("rate", "subtype"),
    [
        (8000, "ULAW"), (8000, "ALAW"), (11025, "PCM_U8"), (16000, "PCM_16"), (22050, "DOUBLE"),
        (32000, "PCM_32"), (44100, "PCM_16"), (48000, "FLOAT"), (96000, "PCM_24"),
    ],
)  # fmt: skip
def test_any_rate_and_sample_type_keeps_time_and_scale(tmp_path, caplog, rate, subtype):
    soundfile.write(tmp_path / "a.wav", make_beep(rate), rate, subtype)
    assert_is_beep(read_mono(tmp_path / "a.wav"), tolerance=0.001)
    assert not caplog.records


@pytest.mark.parametrize("kind", ["OGG", "NIST", "RF64", "W64", "AU"])
def test_formats_of_corpora_and_recorders_whole_and_cut_off(tmp_path, caplog, kind):
    soundfile.write(tmp_path / "a", make_beep(16000) + make_noise(48000) / 1e6, 16000, format=kind)
    assert_is_beep(read_mono(tmp_path / "a"), tolerance=0.02)
    assert not caplog.records
    os.truncate(tmp_path / "a", (tmp_path / "a").stat().st_size * 3 // 4)
    assert 0 < len(read_mono(tmp_path / "a")) < 48_000
    assert "cut off" in caplog.text


def test_video_gives_its_sound_or_an_error(tmp_path):
    assert_is_beep(read_mono(encode_file(tmp_path / "a.mp4", "mp4", video=True)), tolerance=0.03)
    with pytest.raises(InputError, match=r"mute\.mp4: has no sound"):
        read_mono(encode_file(tmp_path / "mute.mp4", "mp4", tracks=0, video=True))


@pytest.mark.parametrize("channels", [1, 2, 6, 8, 12])
def test_blocks_are_the_same_from_any_container_or_from_memory(tmp_path, channels):
    samples = make_noise(170_000 * channels).reshape(-1, channels)
    soundfile.write(tmp_path / "a.wav", samples, 16000)
    soundfile.write(tmp_path / "a.flac", samples, 16000, format="FLAC" if channels <= 8 else "CAF")
    for blocks in (
        read_blocks(tmp_path / "a.wav"),
        read_blocks(tmp_path / "a.flac"),
        sample_blocks(samples, 16000),
        sample_blocks(samples.T / 32768, 16000),
    ):
        blocks = list(blocks)
        assert [block.shape for block in blocks] == [(channels, 160_000), (channels, 10_000)]
        assert blocks[0].dtype == np.float32
        np.testing.assert_array_equal(concatenate_blocks(blocks), samples.T / 32768)


def test_resampling_is_the_same_from_any_container_or_from_memory(tmp_path):
    samples = make_noise(150_000)
    for name in ("a.wav", "a.flac"):
        soundfile.write(tmp_path / name, samples, 44100)
        for samples_input in (samples, samples / 32768):
            expected = concatenate_blocks(sample_blocks(samples_input, 44100))
            np.testing.assert_array_equal(
                concatenate_blocks(read_blocks(tmp_path / name)), expected
            )


@pytest.mark.parametrize("size", [0, 2048, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_wav_with_a_placeholder_length_is_read_to_the_end(caplog, size):
    data = make_wav_bytes(make_noise(50_000))
    data[DATA_SIZE] = struct.pack("<I", size)
    np.testing.assert_array_equal(
        concatenate_blocks(read_blocks(io.BytesIO(data)))[0], make_noise(50_000) / 32768
    )
    assert not caplog.records


def test_a_wav_with_an_unknown_codec_is_not_called_damaged():
    data = make_wav_bytes(make_noise(50_000))
    data[20:22] = b"\x99\x77"
    with pytest.raises(InputError, match="no decoder for its sound; export it as WAV"):
        read_mono(io.BytesIO(data))


def test_tags_after_the_samples_are_not_sound_and_need_not_be_utf8():
    data = make_wav_bytes(make_noise(1000)) + b"LIST\x12\0\0\0INFOINAM\x06\0\0\0caf\xe9\0\0"
    assert concatenate_blocks(read_blocks(io.BytesIO(data))).shape == (1, 1000)


def test_a_pipe_is_read_like_a_file():
    reader, writer = os.pipe()
    os.write(writer, make_wav_bytes(make_noise(1000)))
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        np.testing.assert_array_equal(
            concatenate_blocks(read_blocks(pipe))[0], make_noise(1000) / 32768
        )


@pytest.mark.parametrize(
    "encoding", sorted({e for e in ENCODINGS if " without " not in e} - {"mp4"})
)
def test_a_file_cut_off_gives_its_start_and_a_warning(tmp_path, caplog, encoding):
    samples = (make_noise(4 * ENCODINGS[encoding][2]) / 32768).astype(np.float32)
    path = encode_file(tmp_path / "cut", encoding, samples, video=encoding in ("mkv", "avi", "flv"))
    whole = read_mono(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    part = read_mono(path)
    assert 1.3 < len(part) / 16000 < 2.3
    np.testing.assert_array_equal(part[:16000], whole[:16000])
    assert f"{path}: cut off" in caplog.text


def test_an_mp4_cut_off_before_its_index_says_so(tmp_path):
    path = encode_file(tmp_path / "a.mp4", "mp4")
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match="cut off before its index"):
        read_mono(path)


@pytest.mark.parametrize("encoding", ["m4a", "flac"])
def test_damage_in_the_middle_becomes_silence_and_moves_nothing(tmp_path, caplog, encoding):
    rate = ENCODINGS[encoding][2]
    samples = make_beep(rate) + (make_noise(3 * rate) / 1e6).astype(np.float32)
    path = encode_file(tmp_path / "hurt", encoding, samples)
    with av.open(str(path)) as container:
        damaged_packets = [
            p for p in container.demux() if p.size and 0.2 < p.pts * p.time_base < 0.7
        ]
    data = bytearray(path.read_bytes())
    for packet in damaged_packets:  # FLAC's frames are found by their headers, so those are spared
        start, end = packet.pos + (8 if encoding == "flac" else 0), packet.pos + packet.size
        data[start:end] = b"\x7f" * (end - start)
    path.write_bytes(data)
    gaps = []
    assert_is_beep(concatenate_blocks(read_blocks(path, gaps))[0], tolerance=0.03)
    assert gaps == [pytest.approx((0.25, 0.75), abs=0.1)]
    assert "of sound are missing, first at 0.2" in caplog.text


@pytest.mark.parametrize("encoding", ["mp4", "mkv"])
def test_sound_that_starts_after_the_picture_keeps_the_videos_times(tmp_path, caplog, encoding):
    samples = read_mono(encode_file(tmp_path / "late", encoding, video=True, start=2))
    assert not samples[:31000].any()
    assert_is_beep(samples[32000:], tolerance=0.03)
    assert not caplog.records


@pytest.mark.parametrize("encoding", ["webm", "opus"])
def test_a_piece_of_a_long_stream_starts_at_zero(tmp_path, caplog, encoding):
    assert_is_beep(
        read_mono(encode_file(tmp_path / "piece", encoding, start=100_000)), tolerance=0.03
    )
    assert not caplog.records


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_files_that_were_joined_are_read_whole_or_refused(tmp_path, encoding):
    try:
        samples = read_mono(io.BytesIO(encode_file(tmp_path / "a", encoding).read_bytes() * 2))
    except InputError as error:
        assert "several files joined" in str(error)
    else:
        assert len(samples) / 16000 == pytest.approx(6, abs=0.2)


def test_chained_ogg_whose_parts_differ_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.ogg", make_beep(16000), 16000)
    soundfile.write(tmp_path / "b.ogg", np.column_stack([make_beep(22050)] * 2), 22050)
    with pytest.raises(InputError, match="several files joined"):
        read_mono(io.BytesIO(b"".join((tmp_path / n).read_bytes() for n in ("a.ogg", "b.ogg"))))


def test_a_child_forked_after_reading_can_free_what_the_parent_left(tmp_path):
    script = """
import gc, os, signal, sys
from floorholder.audio.reading import read_mono
gc.disable()
read_mono(sys.argv[1])
if not os.fork():
    signal.alarm(20)
    gc.collect()
    os._exit(len(read_mono(sys.argv[1])) == 0)
sys.exit(bool(os.wait()[1]))
"""
    subprocess.run([sys.executable, "-c", script, encode_file(tmp_path / "a", "flac")], check=True)


@pytest.mark.parametrize("encoding", ["aac", "flac", "wav", "mp3"])
def test_a_large_cover_picture_does_not_hide_the_format(tmp_path, caplog, encoding):
    tag = b"ID3\4\0\0\1\0\0\0" + bytes(1 << 21)
    assert_is_beep(
        read_mono(io.BytesIO(tag + encode_file(tmp_path / "a", encoding).read_bytes())), 0.07
    )
    assert not caplog.records


def test_rf64_that_was_never_finished_is_read_to_the_end(tmp_path):
    soundfile.write(tmp_path / "a", make_noise(50_000), 16000, format="RF64")
    data = bytearray((tmp_path / "a").read_bytes())
    data[20:44] = bytes(24)
    np.testing.assert_array_equal(read_mono(io.BytesIO(data)), make_noise(50_000) / 32768)


def test_an_outlier_sample_is_clipped_but_floats_on_the_16_bit_scale_are_not():
    samples = make_beep(16000)
    samples[100] = 30000
    assert concatenate_blocks(sample_blocks(samples, 16000)).max() <= 5
    loud = make_noise(48000).astype(np.float32)
    np.testing.assert_array_equal(concatenate_blocks(sample_blocks(loud, 16000))[0], loud)
    with pytest.raises(InputError, match="floats should lie from -1 to 1"):
        concatenate_blocks(sample_blocks(loud * 65536, 16000))


def test_a_change_of_rate_and_channels_on_the_way():
    def make_frame(rate, layout):
        samples = np.repeat(make_beep(rate), av.AudioLayout(layout).nb_channels)
        result = av.AudioFrame.from_ndarray(samples[None], "flt", layout)
        result.sample_rate = rate
        return result

    samples = concatenate_blocks(
        resampling.resample_to_blocks([make_frame(8000, "stereo"), make_frame(44100, "mono")], "a")
    )
    assert samples.shape == (2, 96000)
    assert_is_beep(samples[0, :48000], tolerance=0.001)
    assert_is_beep(samples[0, 48000:] * np.sqrt(2), tolerance=0.001)


@pytest.mark.parametrize("subtype", ["FLOAT", "DOUBLE"])
def test_nan_and_infinity_are_zeroed_before_resampling(tmp_path, caplog, subtype):
    samples = make_beep(48000)
    samples[[10, 20, 30, 40]] = np.nan, np.inf, -np.inf, 1e30
    soundfile.write(tmp_path / "a.wav", samples, 48000, subtype)
    soundfile.write(tmp_path / "clean.wav", make_beep(48000), 48000, subtype)
    np.testing.assert_array_equal(read_mono(tmp_path / "a.wav"), read_mono(tmp_path / "clean.wav"))
    assert "a.wav: 4 samples were NaN" in caplog.text
    assert np.isfinite(concatenate_blocks(sample_blocks(samples, 48000))).all()
    assert np.isnan(samples[10]), "the caller's array is left alone"


def test_no_samples_give_no_blocks():
    assert list(read_blocks(io.BytesIO(make_wav_bytes(make_noise(0))))) == []
    assert list(sample_blocks(np.zeros(0), 16000)) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "the file is empty"),
        (b"Minutes of the meeting\n" * 99, "not audio"),
        (np.random.default_rng(0).bytes(50_000), "not audio"),
        (make_wav_bytes(make_noise(1000))[:44], "damaged or cut off"),
        (make_wav_bytes(make_noise(1000), rate=1), "sample rate 1 Hz"),
        (b"RIFX" + make_wav_bytes(make_noise(1000))[4:], "big-endian"),
        (b"\6dss" + bytes(3000), "Grundig's DSS cannot be decoded; export it as WAV"),
        (b"\3ds2" + bytes(3000), r"DSS Pro \(DS2\) cannot be decoded; export it as WAV"),
        (b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\n", "SPHERE.*sph2pipe"),
    ],
    ids=[
        "missing",
        "empty",
        "text",
        "random",
        "header alone",
        "absurd rate",
        "RIFX",
        "dss",
        "ds2",
        "sph",
    ],
)
def test_what_is_not_audio_is_an_error_that_names_the_file(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.mp3").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.mp3: {cause}"):
        read_mono(tmp_path / "a.mp3")


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n"),
        ("a.ffconcat", "ffconcat version 1.0\nfile {target}\n"),
    ],
)
def test_playlists_and_urls_reach_no_file_and_no_server(tmp_path, monkeypatch, name, script):
    monkeypatch.chdir(tmp_path)
    encode_file(tmp_path / "real.mp3", "mp3")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/real.mp3"
        for target in ("real.mp3", url):
            (tmp_path / name).write_text(script.format(target=target))
            with pytest.raises(InputError, match="playlists are not followed"):
                read_mono(name)
        for source in (url, tmp_path.joinpath(url).relative_to(tmp_path)):
            with pytest.raises(InputError, match="not a local file"):
                read_mono(source)
        with pytest.raises(InputError, match="No such file"):
            read_mono("concat:real.mp3|real.mp3")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_recording_past_the_limit_is_refused_before_decoding(tmp_path):
    header = make_wav_bytes(make_noise(0), rate=4000)
    size = 25 * 3600 * 4000 * 2
    header[DATA_SIZE] = struct.pack("<I", size)
    (tmp_path / "long.wav").write_bytes(header)
    os.truncate(tmp_path / "long.wav", len(header) + size)
    assert read_header_duration(tmp_path / "long.wav") == 25 * 3600
    with pytest.raises(InputError, match="limit of 24 hours"):
        next(read_blocks(tmp_path / "long.wav"))


def test_the_limit_holds_where_no_length_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(resampling, "MAX_SECONDS", 2)
    with pytest.raises(InputError, match="longer than the limit"):
        read_mono(encode_file(tmp_path / "a.webm", "webm without duration"))


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.zeros(100, np.int64), 16000, "not int64"),
        (np.zeros((2, 2, 2)), 16000, "one or two dimensions"),
        (np.zeros((100, 100)), 16000, "100 channels"),
        (np.zeros(100), 16, "sample rate 16 Hz"),
        (np.zeros(100), "16000", "a number of Hz"),
        ((np.zeros(100), 16000), 16000, "expected one array"),
    ],
)
def test_samples_that_make_no_sense_are_refused(samples, rate, cause):
    with pytest.raises(InputError, match=cause):
        sample_blocks(samples, rate)
