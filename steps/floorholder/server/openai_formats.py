"""A diarization with words, as the responses of OpenAI's /v1/audio/transcriptions."""

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import count, product
from string import ascii_uppercase
from typing import Any

from starlette.responses import JSONResponse, PlainTextResponse, Response

from floorholder.datatypes.diarization import Diarization
from floorholder.datatypes.words import Segment, Word, join_tokens
from floorholder.exports.text_layout import build_subtitle_cues
from floorholder.formats.subtitles import format_srt, format_vtt
from floorholder.naming.labels import AUTOMATIC_LABEL
from floorholder.server.forms import TranscriptionForm

JsonObject = dict[str, Any]


def build_transcription_response(diarization: Diarization, form: TranscriptionForm) -> Response:
    segments, duration = diarization.segments or [], round(diarization.duration, 3)
    text = join_tokens(segment.text for segment in segments)
    body: JsonObject = {"text": text, "usage": {"type": "duration", "seconds": duration}}
    if form.stream:
        return _build_event_stream(segments, text, form.response_format == "diarized_json")
    match form.response_format:
        case "text":
            return PlainTextResponse(text + "\n")
        case "srt" | "vtt":
            cues = [cue._replace(speaker="") for cue in build_subtitle_cues(segments)]
            format_cues = format_srt if form.response_format == "srt" else format_vtt
            return PlainTextResponse(format_cues(cues))
        case "diarized_json":
            body |= {"task": "transcribe", "duration": duration}
            body["segments"] = _list_diarized_segments(segments)
        case "verbose_json":
            language = json.loads(diarization.asr_cache_text or "{}").get("language")
            body |= {"task": "transcribe", "duration": duration, "language": language or ""}
            if "segment" in form.timestamp_granularities:
                body["segments"] = list(map(_build_verbose_segment, count(), segments))
            if "word" in form.timestamp_granularities:
                words = (word for segment in segments for word in segment.words)
                body["words"] = [{"word": word.text.strip()} | _get_times(word) for word in words]
    return JSONResponse(body)


def _build_event_stream(segments: Sequence[Segment], text: str, is_diarized: bool) -> Response:
    """Server-sent events. All are sent at the end, as speakers depend on the whole recording."""
    delta = {"type": "transcript.text.delta", "delta": text}
    events = _list_diarized_segments(segments) if is_diarized else [delta]
    events.append({"type": "transcript.text.done", "text": text})
    lines = (f"data: {json.dumps(event)}\n\n" for event in events)
    return Response("".join(lines), media_type="text/event-stream")


def _list_diarized_segments(segments: Sequence[Segment]) -> list[JsonObject]:
    """Automatic labels become A, B, ... in order of appearance, except letters that are names."""
    speakers = dict.fromkeys(segment.speaker for segment in segments)
    unused_letters = (letters for letters in _generate_letter_labels() if letters not in speakers)
    labels = {
        speaker: next(unused_letters) if AUTOMATIC_LABEL.fullmatch(speaker) else speaker
        for speaker in speakers
    }
    return [
        {"type": "transcript.text.segment", "id": f"seg_{index}"}
        | {"speaker": labels[segment.speaker], "text": _get_text(segment)}
        | _get_times(segment)
        for index, segment in enumerate(segments)
    ]


def _generate_letter_labels() -> Iterator[str]:
    for length in count(1):
        yield from map("".join, product(ascii_uppercase, repeat=length))


def _build_verbose_segment(index: int, segment: Segment) -> JsonObject:
    """The client's type requires the decoder's statistics. Those that are not retained are 0."""
    encoded = segment.text.encode()
    return _get_times(segment) | {
        "id": index,
        "text": _get_text(segment),
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "avg_logprob": 0.0,
        "compression_ratio": round(len(encoded) / len(zlib.compress(encoded)), 3),
        "no_speech_prob": 0.0,
    }


def _get_text(segment: Segment) -> str:
    """With its leading space, so that clients can concatenate segments."""
    return "".join(word.text for word in segment.words)


def _get_times(span: Segment | Word) -> JsonObject:
    return {"start": round(span.start, 3), "end": round(span.end, 3)}
