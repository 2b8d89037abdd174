"""What FFmpeg does not report about a file: where it starts and ends, and formats that it lacks."""

import io
import re
import struct
from collections.abc import Iterator
from typing import IO, Literal

Length = Literal["right", "unknown", "cut off"]

# Programs that cannot seek back write a size just under 2 or 4 GiB, or none.
PLACEHOLDER_MARGIN = 1 << 20
HEADER_BYTES = 1024
MAX_CHUNKS = 100_000
CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
MATROSKA_SEGMENT_ID = b"\x18\x53\x80\x67"
ASF = bytes.fromhex("3026b2758e66cf11")
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
MAX_OGG_PAGE = 65307
OGG_HEADER = 27
OGG_LAST_PAGE = 4
# Signatures of the formats in which FFmpeg may read only the first of several joined files.
_CONTAINER_SIGNATURE = re.compile(
    rb"R(?:IFF|F64)....WAVE|RIFF....AVI |riff\x2e\x91\xcf\x11|\0\0\0.ftyp|OggS\0\x02"
    rb"|caff\0\x01|FORM....AIF|FLV\x01|\x30\x26\xb2\x75\x8e\x66\xcf\x11"
    rb"|\x1a\x45\xdf\xa3|NIST_1A|wvpk.{12}\0\0\0\0",
    re.DOTALL,
)
_SEARCH_BLOCK_BYTES = 1 << 20
_EXPORT = "export it as WAV from"
_UNSUPPORTED_FORMATS = {
    rb"RIFX": "big-endian WAV cannot be read; save it as plain WAV",
    rb"[\0-\x0f](ds2|enc)": f"DSS Pro (DS2) cannot be decoded; {_EXPORT} the recorder's software",
    rb"[\x04-\x0f]dss": f"Grundig's DSS cannot be decoded; {_EXPORT} the recorder's software",
    rb"MS_VOICE": f"Sony's MSV and DVF cannot be decoded; {_EXPORT} the recorder's software",
    rb"\x02?#!SILK": "SILK cannot be decoded; convert it to WAV with a SILK decoder",
    rb"NIST_1A.*sample_coding -s\d+ (?!pcm,embedded-shorten)[\w-]+,embedded-": (
        "SPHERE with mu-law shorten, or like compression, cannot be decoded; "
        "convert it with sph2pipe -p -f wav"
    ),
}


class UntaggedFile:
    """A seekable file from `start` on, less any ID3 tag, whose cover image may hide the format.

    It has no name, so FFmpeg judges it by content. Several may read one file side by side.
    """

    def __init__(self, file: IO[bytes], start: int = 0) -> None:
        self._file, self._position = file, 0
        file.seek(start)
        if tag := re.match(rb"ID3[\2-\4]\0([\0-\xff])([\0-\x7f]{4})", file.read(10)):
            start += sum(byte << 7 * index for index, byte in enumerate(reversed(tag[2])))
            start += 20 if tag[1][0] & 0x10 else 10  # with or without a footer
        self._start, self.size = start, max(0, file.seek(0, io.SEEK_END) - start)

    def from_offset(self, position: int) -> UntaggedFile:
        return UntaggedFile(self._file, self._start + position)

    def read(self, count: int) -> bytes:
        content = self.read_at(self._position, count)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """As in C, a failure gives -1: damaged files ask for impossible offsets."""
        target = offset + (0, self._position, self.size)[whence]
        if not 0 <= target < 1 << 40:
            return -1
        self._position = target
        return target

    def tell(self) -> int:
        return self._position

    def read_at(self, position: int, count: int) -> bytes:
        self._file.seek(self._start + min(max(position, 0), self.size))
        return self._file.read(count)


def describe_unsupported_format(file: UntaggedFile) -> str | None:
    """A message with a workaround, if FFmpeg would call the format damaged or decode noise."""
    head = file.read_at(0, HEADER_BYTES)
    return next(
        (message for start, message in _UNSUPPORTED_FORMATS.items() if re.match(start, head, re.S)),
        None,
    )


def find_container_offsets(file: UntaggedFile, after: int) -> Iterator[int]:
    """The offsets past `after` at which another file seems to begin."""
    for start in range(after + 1, file.size, _SEARCH_BLOCK_BYTES):
        for match in _CONTAINER_SIGNATURE.finditer(file.read_at(start, _SEARCH_BLOCK_BYTES + 32)):
            yield start + match.start()


def check_length(file: UntaggedFile) -> Length:
    """Whether a file is as long as it claims, in the formats where decoding need not show it."""
    head, stated_size = file.read_at(0, 8 * HEADER_BYTES), 0
    if head.startswith((b"RIFF", b"RF64")) and head[8:12] == b"WAVE":
        return _check_wav(file)
    if head.startswith(b"OggS"):
        return _check_ogg(file.read_at(file.size - 2 * MAX_OGG_PAGE, 2 * MAX_OGG_PAGE))
    if head.startswith(b"caff") and b"data" + b"\xff" * 8 in head:
        return "unknown"
    # In these, truncation inside a video packet leaves no trace in the audio.
    if head.startswith(b"FLV\1"):  # each tag is followed by its size
        size = int.from_bytes(file.read_at(file.size - 4, 4))
        stated = int.from_bytes(file.read_at(file.size - size - 3, 3))
        return "right" if size == stated + 11 else "cut off"
    if head.startswith(b"RIFF"):  # AVI
        stated_size = _read_riff_chunk(file, 0)[1] + 8
    elif head.startswith(ASF) and (offset := head.find(ASF_PROPERTIES)) > 0:
        stated_size = int.from_bytes(head[offset + 40 : offset + 48], "little")
    elif head.startswith(b"\x1a\x45\xdf\xa3") and (offset := head.find(MATROSKA_SEGMENT_ID)) > 0:
        stated_size = _get_matroska_end(head, offset + len(MATROSKA_SEGMENT_ID))
    return (
        "cut off"
        if file.size < stated_size < 1 << 62 and not _is_placeholder(stated_size)
        else "right"
    )


def _is_placeholder(size: int) -> bool:
    return size >= PLACEHOLDER_MARGIN and (8 - size) % (1 << 31) <= PLACEHOLDER_MARGIN


def _get_matroska_end(head: bytes, offset: int) -> int:
    """From the segment's size, whose leading zeros give its width. A live stream's is all ones."""
    width = 9 - int.from_bytes(head[offset : offset + 1]).bit_length()
    mask = (1 << 7 * width) - 1
    size = int.from_bytes(head[offset : offset + width]) & mask
    return 0 if size == mask else offset + width + size


def _check_wav(file: UntaggedFile) -> Length:
    position = 12
    for _ in range(MAX_CHUNKS):
        name, stated_size = _read_riff_chunk(file, position)
        if name == b"data" and _read_riff_chunk(file, 12)[0] == b"ds64":  # RF64's wider field
            stated_size = int.from_bytes(file.read_at(28, 8), "little")
        end = position + 8 + stated_size
        position = end + stated_size % 2
        if name == b"data" or position >= file.size:
            break
    if name != b"data":
        return "right"
    if _is_placeholder(stated_size):
        return "unknown"
    if end > file.size:
        return "cut off"
    # A recorder that stopped short leaves an old length, with samples where a chunk should be.
    if file.size - position < 8 or any(_ends_samples(file, offset) for offset in (position, end)):
        return "right"
    return "unknown"


def _ends_samples(file: UntaggedFile, position: int) -> bool:
    name, stated_size = _read_riff_chunk(file, position)
    is_chunk = CHUNK_NAME.fullmatch(name) and position + 8 + stated_size <= file.size
    is_file = _CONTAINER_SIGNATURE.match(file.read_at(position, 32))
    return bool(is_chunk or is_file) or name.startswith((b"ID3", b"TAG", b"LIST"))


def _read_riff_chunk(file: UntaggedFile, position: int) -> tuple[bytes, int]:
    return struct.unpack("<4sI", file.read_at(position, 8).ljust(8, b"\0"))


def _check_ogg(tail: bytes) -> Length:
    """The last page must be whole, and flagged as the last."""
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < OGG_HEADER or not page[5] & OGG_LAST_PAGE:
        return "cut off"
    body = OGG_HEADER + page[OGG_HEADER - 1]
    return "right" if len(page) >= body + sum(page[OGG_HEADER:body]) else "cut off"
