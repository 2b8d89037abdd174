"""The editable part of a result as JSON, which the report loads and saves.

{"duration": 30.0, "has_transcript": true, "source": {...},
 "speakers": [{"name": "Ann", "role": null, ..., "is_named": true}],
 "turns": [[start, end, name, confidence]],
 "segments": [[name, confidence, [[text, start, end, is_timed]]]]}

exports/page/result.js is the other side.
"""

from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from floorholder.common.hashing import compute_file_digest
from floorholder.common.limits import MAX_SECONDS
from floorholder.datatypes.diarization import Diarization, Speaker
from floorholder.datatypes.words import UNKNOWN, Segment, Word
from floorholder.formats.text import sanitize_field
from floorholder.turns import Turn

MAX_DURATION_DIFFERENCE = 0.5
"""Seconds by which two decoders may disagree on one recording."""


@dataclass(frozen=True)
class Snapshot:
    """All that the report showed when it was saved."""

    duration: float
    speakers: list[Speaker]
    user_names: tuple[str, ...]
    turns: list[Turn]
    segments: list[Segment]
    has_transcript: bool
    source: dict[str, Any]
    """See `describe_source`."""

    def is_of_recording(self, diarization: Diarization) -> bool:
        """A checksum of the samples or of the file must be equal, if both sides have one."""
        checksums = self.source.get("checksums", {})
        actual = _compute_checksums(diarization) if checksums else {}
        matches = [value == checksums[kind] for kind, value in actual.items() if kind in checksums]
        is_as_long = abs(self.duration - diarization.duration) <= MAX_DURATION_DIFFERENCE
        return any(matches) if matches else is_as_long


def format_snapshot(diarization: Diarization) -> dict[str, Any]:
    return {
        "duration": get_last_millisecond(diarization),
        "has_transcript": diarization.has_transcript,
        "source": describe_source(diarization),
        "speakers": [
            asdict(speaker) | {"is_named": speaker.name in diarization.user_names}
            for speaker in diarization.speakers
        ],
        "turns": diarization.turns,
        "segments": [(s.speaker, s.confidence, s.words) for s in diarization.segments or []],
    }


def parse_snapshot(value: Any) -> Snapshot:
    """Raises ValueError if `value` is not as `format_snapshot` gives it."""
    try:
        speakers = [
            Speaker(
                _check_text(row["name"]),
                row.get("role") and _check_text(row["role"]),
                _check_probability(row.get("role_probability")),
                row.get("channel") and int(row["channel"]),
            )
            for row in value["speakers"]
        ]
        turns = [
            Turn(_check_time(start), _check_time(end), name, _check_probability(confidence))
            for start, end, name, confidence in value["turns"]
        ]
        segments = [
            Segment(list(map(_parse_word, words)), name, _check_probability(confidence))
            for name, confidence, words in value["segments"]
        ]
        names = {speaker.name for speaker in speakers}
        if (
            len(set(map(sanitize_field, names))) < len(speakers)
            or {turn.speaker for turn in turns} != names
            or not all(turn.start < turn.end for turn in turns)
            or not all(s.words and s.speaker in names | {UNKNOWN} for s in segments)
        ):
            raise ValueError("speakers, turns and segments are inconsistent")
        return Snapshot(
            _check_time(value["duration"]),
            speakers,
            tuple(row["name"] for row in value["speakers"] if row.get("is_named")),
            sorted(turns, key=lambda turn: turn[:3]),
            segments,
            bool(value["has_transcript"]),
            value["source"] | {"checksums": dict(value["source"].get("checksums", {}))},
        )
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        raise ValueError(f"missing or invalid field: {error}") from None


def describe_source(diarization: Diarization) -> dict[str, Any]:
    """What a later run compares with its own audio, voice model and transcript."""
    return {
        "checksums": {} if diarization.anonymization else _compute_checksums(diarization),
        "voice_model": diarization.models.get("voice"),
        "word_count": count_words(diarization.unedited or diarization),
    }


def count_words(diarization: Diarization) -> int:
    return sum(len(segment.words) for segment in diarization.segments or [])


def get_last_millisecond(diarization: Diarization) -> float:
    """The latest time at which a turn may end."""
    return int(diarization.duration * 1000 + 1e-6) / 1000


def _compute_checksums(diarization: Diarization) -> dict[str, str]:
    """Decoded samples can differ between releases, and a file's bytes with its tags."""
    checksums = {"samples": diarization.fingerprint} if diarization.fingerprint else {}
    if (path := diarization.audio_path) and path.is_file():
        status = path.stat()
        checksums["file"] = _digest_file(path.absolute(), status.st_size, status.st_ctime_ns)
    return checksums


@lru_cache(maxsize=4)
def _digest_file(path: Path, size: int, changed_ns: int) -> str:
    return compute_file_digest(path)[:16]


def _parse_word(fields: Any) -> Word:
    text, start, end, is_timed = fields
    return Word(_check_text(text), _check_time(start), _check_time(end), bool(is_timed))


def _check_text(value: object) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise ValueError(f"{value!r:.40} is not a name or a word")
    return value


def _check_time(value: float) -> float:
    if not abs(value) <= 2 * MAX_SECONDS:
        raise ValueError(f"{value!r:.40} is not a time in seconds")
    return float(value)


def _check_probability(value: float | None) -> float | None:
    if value is not None and not 0 <= round(value, 3) <= 1:
        raise ValueError(f"{value!r:.40} is not a probability")
    return value if value is None else float(value)
