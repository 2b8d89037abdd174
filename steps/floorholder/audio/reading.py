"""Any audio or video file as blocks of 16 kHz samples, decoded by FFmpeg through PyAV."""

import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import ArrayLike

from floorholder.audio.containers import (
    Length,
    UntaggedFile,
    check_length,
    describe_unsupported_format,
    find_container_offsets,
)
from floorholder.audio.decoding import Decoder, get_container_duration
from floorholder.audio.resampling import (
    BATCH_SAMPLES,
    check_shape,
    make_duration_error,
    resample_to_blocks,
)
from floorholder.audio.tracks import choose_tracks, stack_track_channels
from floorholder.common.arrays import Floats
from floorholder.common.errors import InputError, format_truncated_list
from floorholder.common.limits import MAX_SECONDS
from floorholder.datatypes.spans import Span

logger = logging.getLogger(__name__)

Source = Path | str | IO[bytes]

_SILENCE_AMPLITUDE = 1e-4
_MAX_SIGNATURES = 100
_WORKAROUND = "export it as WAV from the program that made it"
URL = re.compile(r"\w{2,}:/")
INTEGER_FORMATS = {np.dtype("uint8"): "u8", np.dtype("int16"): "s16", np.dtype("int32"): "s32"}


def read_blocks(
    source: Source, gaps: list[Span] | None = None, track: int | None = None, name: str = ""
) -> Iterator[Floats]:
    """Float32 blocks [channels, n] at 16 kHz, full scale being 1. Only the last is under 10 s.

    Times are those that a player shows, so sound that starts late or drops out is padded with
    silence. Those spans are added to `gaps`. The channels are those of all the recording's
    sound tracks, or of number `track`, counted from 1. Messages call a file object `name`.
    """
    name = name or str(
        source if isinstance(source, Path | str) else getattr(source, "name", "audio")
    )
    with _open_source(source, name) as (file, container), ExitStack() as stack:
        decoders: dict[int, Decoder] = {}
        numbers, length = _select_track_indices(file, container, track, name), check_length(file)
        # Each track reads the file for itself, so memory is bounded however they are interleaved.
        for number in numbers:
            view = stack.enter_context(_open_container(file)) if decoders else container
            if view.streams.audio[number].codec_context is not None:
                decoders[number] = Decoder(view, view.streams.audio[number])
        if not decoders:
            raise InputError(f"{name}: FFmpeg has no decoder for its sound; {_WORKAROUND}")
        if length != "unknown" and any(d.stated_seconds > MAX_SECONDS for d in decoders.values()):
            raise make_duration_error(name)
        tracks = [
            resample_to_blocks(decoder.decode_frames(), name) for decoder in decoders.values()
        ]
        yield from stack_track_channels(tracks) if tracks[1:] else tracks[0]

        decoded = {number: decoder for number, decoder in decoders.items() if decoder.seconds}
        _reject_concatenation(file, list(decoded.values()), name)
        for number in numbers if decoded else decoders:
            part = f"{name}, sound track {number + 1}" if decoded and numbers[1:] else name
            if number in decoded or not decoded:
                _report_losses(part, decoders[number], length)
            else:
                logger.warning("%s: is empty or cannot be decoded; left out", part)
    if gaps is not None and decoded:
        gaps += next(iter(decoded.values())).gaps


def _select_track_indices(
    file: UntaggedFile, container: InputContainer, track: int | None, name: str
) -> list[int]:
    """Counted from 0."""
    streams = container.streams.audio
    if track is not None:
        if not 1 <= track <= len(streams):
            raise InputError(f"{name}: has no sound track {track}; the last is {len(streams)}")
        return [track - 1]

    def has_signal(number: int) -> bool:
        with _open_container(file) as view:
            stream = view.streams.audio[number]
            frames = Decoder(view, stream).decode_frames() if stream.codec_context else ()
            return any(
                np.abs(block).max() > _SILENCE_AMPLITUDE
                for block in resample_to_blocks(frames, name)
            )

    selected = choose_tracks(streams, has_signal)
    if others := [number + 1 for number in range(len(streams)) if number not in selected]:
        message = "%s: left out sound track %s, as commentary or another language (--audio-track)"
        logger.info(message, name, format_truncated_list(others))
    return selected


def _reject_concatenation(file: UntaggedFile, decoders: list[Decoder], name: str) -> None:
    """Another recording may lie in the bytes that follow the last sound."""
    last = max((d.last_byte for d in decoders if d.last_byte is not None), default=file.size)
    for position in islice(find_container_offsets(file, last), _MAX_SIGNATURES):
        with suppress(av.FFmpegError), _open_container(file.from_offset(position)) as rest:
            if rest.streams.audio:
                raise InputError(
                    f"{name}: is several files joined end to end, of which only the first can be "
                    "read; give the parts, or join them in an audio editor"
                )


def _report_losses(name: str, decoder: Decoder, length: Length) -> None:
    seconds = decoder.seconds
    is_short = length != "unknown" and decoder.is_truncated()
    is_cut_off = length == "cut off" or decoder.last_packet_failed or is_short
    if not seconds and (is_cut_off or decoder.demuxing_failed):
        raise InputError(f"{name}: damaged or cut off; none of its sound can be decoded")
    if is_cut_off:
        logger.warning("%s: cut off or damaged; read the %.2f s that it holds", name, seconds)
    elif decoder.demuxing_failed:
        logger.warning("%s: cut off or damaged; nothing past %.2f s can be read", name, seconds)
    if dropouts := [(start, end) for start, end in decoder.gaps if start]:
        message = "%s: %.2f s of sound are missing, first at %.2f s; taken as silence"
        logger.warning(message, name, sum(end - start for start, end in dropouts), dropouts[0][0])
    elif decoder.damaged_at is not None:
        logger.warning("%s: damaged at %.2f s; later times may be early", name, decoder.damaged_at)


def sample_blocks(samples: ArrayLike, sample_rate: int) -> Iterator[Floats]:
    """The same blocks from samples in memory: [N], [channels, N] or [N, channels].

    Floats have a full scale of 1, and integers that of their type.
    """
    try:
        array = np.asarray(samples)
    except ValueError:
        raise InputError("samples: expected one array, whose channels are equally long") from None
    if not isinstance(sample_rate, Real):
        raise InputError(f"sample_rate: expected a number of Hz, not {sample_rate!r}")
    if array.ndim not in (1, 2) or not (array.dtype.kind == "f" or array.dtype in INTEGER_FORMATS):
        raise InputError(
            f"samples: expected floats, int16, int32 or uint8 in one or two dimensions, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if not array.size:
        return iter([])
    array = array.reshape(len(array), -1)
    interleaved = array if len(array) >= array.shape[1] else array.T
    check_shape(interleaved.shape[1], sample_rate, "samples")
    if len(interleaved) > MAX_SECONDS * sample_rate:
        raise make_duration_error("samples")
    parts = (
        interleaved[start : start + BATCH_SAMPLES]
        for start in range(0, len(interleaved), BATCH_SAMPLES)
    )
    return resample_to_blocks(
        (convert_to_frame(part, int(sample_rate)) for part in parts), "samples"
    )


def read_mono(path: Path | str) -> Floats:
    """The plain mean of the channels, [N]."""
    means = [block.mean(axis=0) for block in read_blocks(path)]
    return np.concatenate([np.zeros(0, np.float32), *means])


def read_header_duration(source: Source) -> float | None:
    """Seconds by the header or FFmpeg's guess. Quick, but only decoding gives the true length."""
    with _open_source(source, str(source)) as (_, container):
        return get_container_duration(container) or None


def has_sound(path: Path) -> bool:
    try:
        read_header_duration(path)
    except InputError:
        return False
    return True


def is_seekable(file: IO[bytes]) -> bool:
    """A download's body may have no method but `read`."""
    return hasattr(file, "seekable") and file.seekable()


@contextmanager
def _open_source(source: Source, name: str) -> Iterator[tuple[UntaggedFile, InputContainer]]:
    """A container with a sound track. Errors while it is in use become an `InputError` too."""
    cause = "not audio or video, or too damaged to read (playlists are not followed)"
    try:
        with _make_seekable(source) as raw_file:
            file = UntaggedFile(raw_file)
            if reason := describe_unsupported_format(file) if file.size else "the file is empty":
                raise InputError(f"{name}: {reason}")
            if file.read_at(4, 4) == b"ftyp" or check_length(file) == "cut off":
                cause = "damaged, or cut off before its index, without which it cannot be read"
            with _open_container(file) as container:
                if not container.streams.audio:
                    raise InputError(f"{name}: has no sound track")
                yield file, container
    except av.FFmpegError:
        raise InputError(f"{name}: {cause}") from None
    except OSError as error:
        cause = error.strerror or str(error)
        reason = "not a local file; download it first" if URL.match(name) else cause
        raise InputError(f"{name}: {reason}") from None


def _open_container(file: UntaggedFile) -> InputContainer:
    options = {"protocol_whitelist": "none", "max_probe_packets": "1"}  # nothing else is opened
    if file.read_at(8, 4) == b"WAVE":
        # Large packets, of which FFmpeg searches only one for compressed sound.
        options["max_size"] = str(BATCH_SAMPLES)
        options["ignore_length"] = str(int(check_length(file) == "unknown"))
    view: Any = file.from_offset(0)
    container: InputContainer = av.open(view, "r", container_options=options)
    return container


@contextmanager
def _make_seekable(source: Source) -> Iterator[IO[bytes]]:
    """Pipes go through a temporary file: MP4 keeps its index at the end."""
    with ExitStack() as stack:
        if isinstance(source, Path | str):
            source = stack.enter_context(Path(source).open("rb"))
        if not is_seekable(source):
            pipe, source = source, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, source)
        yield source


def convert_to_frame(samples: np.ndarray[Any, Any], rate: int) -> av.AudioFrame:
    """[N, channels] as an interleaved frame."""
    sample_format = INTEGER_FORMATS.get(samples.dtype, "flt")
    flat = np.ascontiguousarray(samples, np.float32 if sample_format == "flt" else None).reshape(
        1, -1
    )
    frame = av.AudioFrame.from_ndarray(flat, sample_format, f"{samples.shape[1]} channels")
    frame.sample_rate = rate
    return frame
