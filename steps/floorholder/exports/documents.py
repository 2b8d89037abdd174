"""A diarization as JSON, CSV and plain text.

With a transcript, the text formats list its segments. Without one they list the turns, with any
words that the user typed.
"""

import json
import math
from pathlib import Path

from floorholder.datatypes.diarization import Diarization
from floorholder.datatypes.words import Segment, join_words
from floorholder.exports.text_layout import group_words_by_turn, join_paragraphs
from floorholder.exports.turn_taking import measure_turn_taking
from floorholder.formats.spreadsheet import format_csv
from floorholder.turns import Turn

JSON_VERSION = 1
_PATH_OR_NAME_OPTIONS = ("voice_model", "roles", "transcribe")
Row = dict[str, object]


def format_json(diarization: Diarization, turns: list[Turn], segments: list[Segment] | None) -> str:
    settings, models = diarization.settings, diarization.models
    if diarization.anonymization:
        settings = {
            name: None if isinstance(value, Path) or name in _PATH_OR_NAME_OPTIONS else value
            for name, value in settings.items()
        }
        models = {name: version for name, version in models.items() if name != "voices"}
    document = {
        "format_version": JSON_VERSION,
        "recording": diarization.recording,
        "audio": _shorten_absolute_path(diarization.audio),
        "duration": round(diarization.duration, 3),
        "speakers": _build_speaker_rows(diarization),
        "speaker_count_probability": diarization.speaker_count_probability,
        "other_speaker_count": diarization.other_speaker_count,
        "turns": list(map(_build_span_row, turns)),
        **({} if segments is None else {"segments": list(map(_build_segment_row, segments))}),
        "settings": {name: _shorten_absolute_path(value) for name, value in settings.items()},
        "models": models,
    }
    return json.dumps(document, ensure_ascii=False, indent=1, default=str) + "\n"


def format_turns_csv(
    recording: str, turns: list[Turn], segments: list[Segment] | None, has_transcript: bool
) -> str:
    columns = ["recording", "start", "end", "speaker", "confidence"]
    passages: list[tuple[Turn | Segment, str]] = (
        [(segment, segment.text) for segment in segments or []]
        if has_transcript
        else _list_passages(turns, segments, has_transcript)
    )
    rows = ({"recording": recording, **_build_span_row(s), "text": text} for s, text in passages)
    return format_csv(columns if segments is None else [*columns, "text"], rows)


def format_text(turns: list[Turn], segments: list[Segment] | None, has_transcript: bool) -> str:
    passages = _list_passages(turns, segments, has_transcript)
    if has_transcript:
        return "\n".join(f"[{_format_time(s.start)}] {s.speaker}: {text}\n" for s, text in passages)
    return "".join(
        f"[{_format_time(turn.start)} - {_format_time(turn.end)}] {turn.speaker}"
        + (f": {text}\n" if text else "\n")
        for turn, text in passages
    )


def build_timestamped_paragraphs(
    turns: list[Turn], segments: list[Segment] | None, has_transcript: bool
) -> list[tuple[str, str, str]]:
    """The speaker, the time as [hh:mm:ss] and the text."""
    return [
        (span.speaker, f"[{_format_time(int(span.start))[:-2]}]", text)
        for span, text in _list_passages(turns, segments, has_transcript)
    ]


def _list_passages(
    turns: list[Turn], segments: list[Segment] | None, has_transcript: bool
) -> list[tuple[Turn | Segment, str]]:
    if has_transcript:
        return [(paragraph, paragraph.text) for paragraph in join_paragraphs(segments or [])]
    return [(turn, join_words(words)) for turn, words in group_words_by_turn(turns, segments or [])]


def _build_speaker_rows(diarization: Diarization) -> list[Row]:
    measures = measure_turn_taking(diarization.turns, diarization.speaker_names)
    return [
        {
            "name": speaker.name,
            "role": speaker.role,
            "role_probability": _round_probability(speaker.role_probability),
            "channel": speaker.channel,
            **measures[speaker.name]._asdict(),
        }
        for speaker in diarization.speakers
    ]


def _build_segment_row(segment: Segment) -> Row:
    words = [
        {
            "word": word.text,
            "start": round(word.start, 3),
            "end": round(word.end, 3),
            "speaker": segment.speaker,
            **({} if word.timed else {"estimated": True}),
        }
        for word in segment.words
    ]
    return {**_build_span_row(segment), "text": segment.text, "words": words}


def _build_span_row(span: Turn | Segment) -> Row:
    return {
        "start": round(span.start, 3),
        "end": round(span.end, 3),
        "speaker": span.speaker,
        "confidence": _round_probability(span.confidence),
    }


def _shorten_absolute_path(value: object) -> object:
    """To its last part, as the rest would name the user's home directory."""
    is_absolute_path = isinstance(value, Path | str) and Path(value).is_absolute()
    return Path(str(value)).name if is_absolute_path else value


def _round_probability(probability: float | None) -> float | None:
    return None if probability is None else round(float(probability), 3)


def _format_time(seconds: float) -> str:
    minutes, tenths = divmod(math.floor(seconds * 10 + 0.5), 600)  # as JavaScript rounds
    return f"{minutes // 60:02}:{minutes % 60:02}:{tenths / 10:04.1f}"
