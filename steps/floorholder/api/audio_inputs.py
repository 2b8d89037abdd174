"""Audio as paths, bytes, file objects, arrays or mappings. Ambiguous input is rejected."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import IO, Any

from numpy.typing import ArrayLike

from floorholder.audio.discovery import make_recording_id
from floorholder.audio.recording import Recording
from floorholder.common.arrays import Floats
from floorholder.common.errors import InputError, format_truncated_list
from floorholder.datatypes.spans import Span
from floorholder.formats.text import sanitize_field

PathLike = str | os.PathLike[str]
Audio = PathLike | bytes | bytearray | memoryview | IO[bytes] | Mapping[str, Any] | ArrayLike

_ACCEPTED_TYPES = (
    "a path, a binary file, the bytes of a file, an array of samples, "
    "or {'waveform': samples, 'sample_rate': rate}"
)
# pyannote's keys, and those of Hugging Face's datasets.
_CONTENT_KEYS = ("waveform", "array", "audio", "bytes", "path")
_RATE_KEYS = ("sample_rate", "sampling_rate")


def infer_recording_id(audio: Audio) -> str:
    """From its file's name or pyannote's `uri`, if it has either."""
    if isinstance(audio, Mapping):
        if uri := audio.get("uri"):
            return make_recording_id(f"{uri}.wav")
        return infer_recording_id(audio.get("path") or audio.get("audio", b""))
    name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    is_named = isinstance(name, str | os.PathLike) and not str(name).startswith("<")  # <stdin>
    return make_recording_id(Path(str(os.fspath(name or "")))) if is_named else "audio"


def validate_recording_id(name: object) -> str:
    if not isinstance(name, str) or sanitize_field(name) != make_recording_id(f"{name}.wav"):
        raise InputError(f"recording={name!r}: an id is a file name without white space, as a str")
    return sanitize_field(name)


def to_recording(audio: Any, rate: int | None, track: int | None, name: str) -> Recording:
    """`rate` is that of bare samples, and `name` is for messages."""
    if isinstance(audio, Mapping):
        return _convert_mapping(audio, rate, track, name)
    if _is_pair(audio):  # soundfile and librosa put the rate last, and scipy and gradio first
        samples, declared_rate = reversed(audio) if isinstance(audio[0], Real) else audio
        return _convert_mapping(
            {"waveform": samples, "sample_rate": declared_rate}, rate, track, name
        )
    if isinstance(audio, str | os.PathLike):
        if rate is not None:
            raise InputError(f"{audio}: a file states its own rate; sample_rate is for samples")
        if Path(audio).is_dir():
            raise InputError(f"{audio}: is a directory; diarize_all takes those")
        return Recording.from_file(Path(audio), track)
    if _is_bytes(audio) or hasattr(audio, "read"):
        if rate is not None:
            raise InputError(
                f"{name}: bytes are read as an encoded file, which states its own rate; "
                "for raw samples, give np.frombuffer(data, np.int16) or the like"
            )
        return Recording.from_stream(_convert_to_stream(audio, name), name, track)
    samples = _convert_to_samples(audio, name)
    if rate is None:
        raise InputError("samples: give their sample_rate")
    return Recording.from_samples(samples, rate)


def is_audio_collection(audio: object) -> bool:
    """Whether it is a collection of recordings, and not one."""
    if isinstance(audio, list | tuple):
        return not _is_pair(audio) and not (audio and isinstance(audio[0], Real))
    is_single_recording = isinstance(audio, str | Mapping) or _is_bytes(audio) or _is_array(audio)
    return hasattr(audio, "__iter__") and not is_single_recording and not hasattr(audio, "read")


def _convert_mapping(
    audio: Mapping[str, Any], rate: int | None, track: int | None, name: str
) -> Recording:
    key = next((key for key in _CONTENT_KEYS if audio.get(key) is not None), None)
    if key is None:
        keys = format_truncated_list(list(map(repr, audio))) or "none"
        raise InputError(f"{name}: expected the keys 'waveform' and 'sample_rate', not {keys}")
    declared_rate = next((audio[key] for key in _RATE_KEYS if key in audio), rate)
    if key in ("waveform", "array"):
        if rate not in (None, declared_rate):
            raise InputError(f"{name}: states a rate of {declared_rate}, but sample_rate is {rate}")
        rate = declared_rate
    recording, channel = to_recording(audio[key], rate, track, name), audio.get("channel")
    if channel is None:
        return recording

    def read_channel(gaps: list[Span]) -> Iterator[Floats]:
        for block in recording.read(gaps):
            if not isinstance(channel, Integral) or not 0 <= int(channel) < len(block):
                choices = f"from 0 to {len(block) - 1}"
                raise InputError(f"{name}: 'channel' is {channel!r}, but must be {choices}")
            yield block[[int(channel)]]

    return replace(recording, read=read_channel)


def _convert_to_stream(audio: Any, name: str) -> IO[bytes]:
    if _is_bytes(audio):
        return io.BytesIO(audio)
    try:
        is_binary = isinstance(audio.read(0), bytes)
    except OSError, TypeError, ValueError:  # closed, or open for writing
        is_binary = False
    if not is_binary:
        raise InputError(f"{name}: a file object must be open, and give bytes as with mode 'rb'")
    stream: IO[bytes] = audio
    return stream


def _convert_to_samples(audio: Any, name: str) -> Any:
    if hasattr(audio, "detach"):  # a tensor, which may be on a GPU, in bfloat16 or in a graph
        audio = audio.detach().cpu()
        return audio.float() if audio.is_floating_point() else audio
    if not is_audio_collection(audio):
        if _is_array(audio) or isinstance(audio, list | tuple):
            return audio
        raise InputError(f"{name}: expected {_ACCEPTED_TYPES}, not {type(audio).__name__}")
    match audio:
        case []:
            return audio
        case [str() | os.PathLike(), *_]:
            raise InputError(f"{name}: is a list of files; diarize_all takes those")
        case [bytes() | bytearray(), *_]:
            raise InputError(f"{name}: is in several parts; give b''.join(parts)")
    raise InputError(
        f"{name}: a {type(audio).__name__} could hold chunks or channels; give one array, "
        "as np.concatenate(chunks) or np.stack(channels)"
    )


def _is_bytes(audio: object) -> bool:
    if isinstance(audio, memoryview):
        return audio.itemsize == 1
    return isinstance(audio, bytes | bytearray)


def _is_array(audio: object) -> bool:
    """Whether it is a numeric array, and not a table's column of paths."""
    dtype_kind = getattr(getattr(audio, "dtype", None), "kind", "f")
    return dtype_kind not in "OU" and any(
        hasattr(audio, attribute) for attribute in ("__array__", "itemsize")
    )


def _is_pair(audio: object) -> bool:
    """Whether it is a tuple of samples and their rate."""
    if not isinstance(audio, tuple) or len(audio) != 2:
        return False
    return isinstance(audio[0], Real) != isinstance(audio[1], Real)
