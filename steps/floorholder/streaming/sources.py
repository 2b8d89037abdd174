"""Audio from a pipe, as soon as it arrives. The offline reader would wait for the pipe's end."""

import io
import logging
import sys
import wave
from collections.abc import Iterator
from itertools import chain
from types import SimpleNamespace
from typing import Any

import av

from floorholder.audio.decoding import Decoder
from floorholder.audio.reading import convert_to_frame
from floorholder.audio.resampling import check_shape
from floorholder.common.arrays import Floats, Ints
from floorholder.common.errors import InputError
from floorholder.streaming.resampling import FrameResampler
from floorholder.streaming.wire_formats import PCM_DTYPE, PcmParser

logger = logging.getLogger(__name__)

_READ_BYTES = 1 << 16
_MIN_PLACEHOLDER_BYTES = 0x7FF0_0000
"""A recorder that cannot seek writes a WAV length of 0, or of about 2 or 4 GiB."""
_CONTAINER_OPTIONS = {
    "protocol_whitelist": "none",  # a playlist cannot make FFmpeg open anything
    "analyzeduration": "1",  # microseconds
    "max_probe_packets": "1",
}


def read_pcm_blocks(
    file: io.BufferedReader, channel_count: int, max_bytes: int = sys.maxsize
) -> Iterator[Ints]:
    """Blocks [n, C] of whatever has arrived."""
    parser = PcmParser(channel_count)
    while content := file.read1(min(_READ_BYTES, max_bytes)):
        max_bytes -= len(content)
        if len(block := parser.parse_bytes(content)):
            yield block


def read_container_blocks(
    file: io.BufferedReader, name: str, track: int | None
) -> Iterator[Floats]:
    """Blocks [C, n] at 16 kHz of the audio `track`, counted from 1, or else of the first."""
    try:
        frames = _open_pcm_wav(file, name) if track in (None, 1) else None
        frames = frames or _decode_container(file, name, track or 1)
        first_frame = next(frames)
    except av.FFmpegError, StopIteration:
        raise InputError(
            f"{name}: has no audio in a container that can be read from a pipe; "
            "for raw PCM, give --sample-rate"
        ) from None
    resampler = FrameResampler(first_frame.layout.nb_channels, name)
    yield from map(resampler.resample_input, chain([first_frame], frames))
    yield resampler.flush()


def _open_pcm_wav(file: io.BufferedReader, name: str) -> Iterator[av.AudioFrame] | None:
    """None unless it is 16-bit WAV, of which FFmpeg would first await 64 KiB: 2 s at 16 kHz."""
    header = io.BytesIO(file.peek())
    try:
        with wave.open(header) as wav:
            channel_count, sample_width, rate, sample_count, *_ = wav.getparams()
    except wave.Error, EOFError, RuntimeError:
        return None
    if sample_width != PCM_DTYPE.itemsize:
        return None
    check_shape(channel_count, rate, name)
    file.read(header.tell())
    byte_count = sample_count * channel_count * sample_width
    max_bytes = byte_count if 0 < byte_count < _MIN_PLACEHOLDER_BYTES else sys.maxsize
    blocks = read_pcm_blocks(file, channel_count, max_bytes)
    return (convert_to_frame(block.copy(), rate) for block in blocks)


def _decode_container(file: io.BufferedReader, name: str, track: int) -> Iterator[av.AudioFrame]:
    source: Any = SimpleNamespace(read=file.read1)  # `read` would wait for a full buffer
    with av.open(source, "r", container_options=_CONTAINER_OPTIONS) as container:
        streams = container.streams.audio
        if track > len(streams) or streams[track - 1].codec_context is None:
            raise InputError(f"{name}: has no decodable audio track {track}")
        decoder = Decoder(container, streams[track - 1])
        yield from decoder.decode_frames()
    if decoder.demuxing_failed:
        logger.warning("%s: truncated or corrupt after %.2f s", name, decoder.seconds)
