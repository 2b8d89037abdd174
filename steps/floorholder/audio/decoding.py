"""An audio track's frames on the container's clock, with a record of decoding errors."""

from collections.abc import Iterator

import av
from av.container import InputContainer

from floorholder.datatypes.spans import Span

CLOCK_TOLERANCE = 0.1
"""Seconds by which timestamps may run ahead of the samples: jitter, and codecs' delays."""
MAX_GAP_SECONDS, MAX_BROADCAST_GAP_SECONDS = 3600.0, 10.0
"""A longer step is a new clock or a damaged one. Broadcast formats may reset theirs at any time."""
_SILENCE_BLOCK = 1 << 15  # samples at a time
# FFmpeg guesses the length of other formats from their size.
_FORMATS_WITH_TRACK_LENGTH = {"aiff", "au", "caf", "flac", "mov", "mxf", "nistsphere", "wav", "wv"}
_FORMATS_WITH_END_TIME = {"matroska", "ogg"}
"""That of the longest stream. For a piece of a live stream, it is more than the length."""
_LENGTH_TOLERANCE, _PCM_TOLERANCE = 0.5, 0.1
"""Seconds by which a whole file may fall short of its header, for the codec's padding."""


class _DecoderResetError(Exception):
    pass


def get_container_duration(container: InputContainer) -> float:
    """By the header or FFmpeg's guess, or 0."""
    start = container.start_time if _get_format_name(container) in _FORMATS_WITH_END_TIME else 0
    return max(0, (container.duration or 0) - (start or 0)) / av.time_base


def _get_format_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


class Decoder:
    """Decodes past damage, and puts silence where the timestamps show that sound is missing."""

    def __init__(self, container: InputContainer, stream: av.AudioStream) -> None:
        self._container, self._stream = container, stream
        self._codec, self._channels = stream.codec_context, 0
        self._codec.thread_count = 1
        self._origin = (container.start_time or 0) / av.time_base  # video may start earlier
        self._has_clock_resets = av.format.Flags.ts_discont in av.format.Flags(
            container.format.flags
        )
        self._ends_in_packet = False
        self.last_byte: int | None = None
        """The file offset of the last packet that gave samples."""
        self.seconds = 0.0
        """The duration decoded so far."""
        self.gaps: list[Span] = []
        self.damaged_at: float | None = None
        """The first packet that could not be decoded, if others could after it."""
        self.last_packet_failed = False
        """Whether the last packet could not be decoded."""
        self.demuxing_failed = False
        """Whether FFmpeg could find no more packets, although the file goes on."""

    @property
    def stated_seconds(self) -> float:
        """The length that the header gives, or 0 if it gives none."""
        format_name, stream = _get_format_name(self._container), self._stream
        if format_name in _FORMATS_WITH_END_TIME:
            return (
                get_container_duration(self._container)
                if len(self._container.streams) == 1
                else 0.0
            )
        # Only an MP3 with a length header says where its samples start.
        has_length = format_name in _FORMATS_WITH_TRACK_LENGTH or (
            format_name == "mp3" and stream.start_time
        )
        return float((stream.duration or 0) * (stream.time_base or 0)) if has_length else 0.0

    def is_truncated(self) -> bool:
        """Once all is decoded: whether the file ends inside a packet, or before it should."""
        is_exact = (
            self._codec.name.startswith("pcm") and _get_format_name(self._container) != "matroska"
        )
        missing = self.stated_seconds - self.seconds
        tolerance = _PCM_TOLERANCE if is_exact and not self.gaps else _LENGTH_TOLERANCE
        ends_early = missing > tolerance and self.damaged_at is None
        return ends_early or (self._ends_in_packet and not self._has_clock_resets)

    def decode_frames(self) -> Iterator[av.AudioFrame]:
        max_gap, origin = (
            MAX_BROADCAST_GAP_SECONDS if self._has_clock_resets else MAX_GAP_SECONDS,
            self._origin,
        )
        for frame in self._demux_frames():
            time = frame.time
            lag = 0.0 if time is None else time - origin - self.seconds
            if CLOCK_TOLERANCE < lag <= (max_gap if self.seconds else MAX_GAP_SECONDS):
                yield from self._generate_silence(lag, frame)
            elif abs(lag) > MAX_BROADCAST_GAP_SECONDS:
                origin += lag
            self.seconds += frame.samples / frame.sample_rate
            yield frame

    def _demux_frames(self) -> Iterator[av.AudioFrame]:
        for other in self._container.streams:
            if other.index != self._stream.index:  # skips the video packets
                other.discard = av.stream.Discard.all
        try:
            for packet in self._container.demux(self._stream):
                self._ends_in_packet |= packet.is_corrupt
                try:
                    frames = self._decode_packet(packet)
                except av.FFmpegError, _DecoderResetError:
                    self.last_packet_failed = True
                    continue
                if self.last_packet_failed and frames and packet.size:
                    self.last_packet_failed = False
                    self.damaged_at = self.seconds if self.damaged_at is None else self.damaged_at
                if frames and packet.pos is not None:
                    self.last_byte = max(packet.pos, self.last_byte or 0)
                yield from frames
        except av.FFmpegError:
            self.demuxing_failed = True
        except IndexError:  # PyAV's, after the last packet, if a new stream appeared meanwhile
            pass

    def _decode_packet(self, packet: av.Packet[av.AudioStream]) -> list[av.AudioFrame]:
        frames, codec = self._codec.decode(packet), self._codec
        if frames and codec.name == "aac" and codec.extradata:
            previous_count, self._channels = self._channels, frames[0].layout.nb_channels
            # Corruption can look like a new channel layout, which that decoder would then keep.
            if previous_count not in (0, self._channels):
                self._codec, self._channels = av.AudioCodecContext.create("aac", "r"), 0
                self._codec.extradata = codec.extradata
                raise _DecoderResetError
        return frames

    def _generate_silence(self, seconds: float, template: av.AudioFrame) -> Iterator[av.AudioFrame]:
        count, start = round(seconds * template.sample_rate), self.seconds
        self.seconds += count / template.sample_rate
        self.gaps.append((start, self.seconds))
        zero = b"\x80" if template.format.name.startswith("u8") else b"\0"
        for offset in range(0, count, _SILENCE_BLOCK):
            frame = av.AudioFrame(
                template.format, template.layout, min(_SILENCE_BLOCK, count - offset)
            )
            frame.sample_rate = template.sample_rate
            for plane in frame.planes:
                plane.update(zero * plane.buffer_size)
            yield frame
