"""Read any transcript that `service_formats.py` describes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from statistics import median
from typing import Any, NamedTuple

from floorholder.datatypes.words import Segment, Word, cut_words, escape_surrogates, join_tokens
from floorholder.formats.ctm import parse_word_time
from floorholder.transcripts.service_formats import ServiceFormat

MIN_MEDIAN_MILLISECONDS = 50
"""Integer times are milliseconds if the median duration is at least this."""
SECONDS_PER_CHARACTER = 0.08
"""For the length of a last paragraph that has no end time."""
MAX_TIMED_TOKEN_WORDS = 4
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d?(?:[.,]\d+)?)")
_PUNCTUATION_TYPES = ("punctuation", "punct")
_ANONYMOUS_SPEAKER = re.compile(r"\d+|[A-Z]|\d+[A-Z]")


class _Item(NamedTuple):
    """A word or a phrase."""

    text: str
    start: float | None
    end: float | None
    label: str
    channel: str | None
    is_punctuation: bool = False
    attaches_to_next: bool = False


def read_service_document(document: Any, formats: Sequence[ServiceFormat]) -> list[Segment] | None:
    """None if it has none of the `formats`. Raises ValueError if it is invalid."""
    for service in formats:
        if _select_values(document, service.signature) and _has_expected_unit(document, service):
            try:
                return _read_segments(document, service)
            except ValueError as error:
                raise ValueError(f"{error} (read as {service.name})") from None
    return None


@lru_cache(maxsize=1024)
def normalize_key(key: str) -> str:
    return re.sub(r"[\s_]", "", key).lower()


def _select_values(root: Any, paths: str) -> list[Any]:
    """The values, other than null, at the first of the `paths` that has any."""
    for path in paths.split("|"):
        nodes = [root]
        for step in filter(None, path.split(".")):
            nodes = [child for node in nodes for child in _list_children(node, step)]
        if nodes := [node for node in nodes if node is not None]:
            return nodes
    return []


def _list_children(node: Any, step: str) -> list[Any]:
    if isinstance(node, list):
        return node if step == "*" else node[:1] if step == "0" else []
    if not isinstance(node, dict):
        return []
    step = normalize_key(step)
    return [value for key, value in node.items() if step in ("{}", normalize_key(str(key)))]


def _get_value(node: Any, paths: str) -> Any:
    values = (value for path in paths.split("|") if path for value in _select_values(node, path))
    return next((value for value in values if value != ""), None)


def _has_expected_unit(document: Any, service: ServiceFormat) -> bool:
    if not service.needs_unit_check:
        return True
    nodes = _select_values(document, service.words or service.phrases)
    durations = []
    for node in nodes:
        with suppress(TypeError, ValueError):  # a missing or invalid time is no evidence
            start, end = (float(_get_value(node, path)) for path in (service.start, service.end))
            if not (start.is_integer() and end.is_integer()):
                return False
            durations.append(end - start)
    return bool(durations) and median(durations) >= MIN_MEDIAN_MILLISECONDS


def _parse_time(value: Any, unit: float) -> float | None:
    """A number of `unit`s, a clock time, or a protobuf Duration as a string or an object."""
    if value is None:
        return None
    if isinstance(value, dict):
        value = f"{value.get('seconds', 0)}.{value.get('nanos', 0)!s:0>9}"
    elif clock := _CLOCK.fullmatch(str(value)):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        value = 3600 * hours + 60 * minutes + seconds
    elif number := re.fullmatch(r"(\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)s?", str(value)):
        value = float(number[1]) * unit
    return round(parse_word_time(value), 6)


def _parse_item(node: Any, text_path: str, service: ServiceFormat) -> _Item:
    if not isinstance(node, dict):
        raise ValueError(f"expected an object with text and times, but found {str(node)[:40]!r}")
    start, end, duration = (
        _parse_time(_get_value(node, path), service.unit)
        for path in (service.start, service.end, service.duration)
    )
    if start is not None and duration is not None:
        end = round(start + duration, 6)
    text, speaker, channel, kind, attachment = (
        _get_value(node, path)
        for path in (text_path, service.speaker, service.channel, "type", "attachesTo")
    )
    label = "" if speaker in (None, "UU") else " ".join(escape_surrogates(str(speaker)).split())
    text = "" if text is None else escape_surrogates(str(text))
    if service.reading_separator:
        text = " ".join(word.partition(service.reading_separator)[0] for word in text.split())
    return _Item(
        f"[{text}]" if kind == "tag" and text[:1].isalnum() else text,
        start,
        end,
        f"speaker {label}" if _ANONYMOUS_SPEAKER.fullmatch(label) else label,
        None if channel is None else str(channel),
        kind in _PUNCTUATION_TYPES and attachment not in ("next", "none"),
        attachment in ("next", "both"),
    )


def _read_segments(document: Any, service: ServiceFormat) -> list[Segment]:
    phrases = []
    for index, node in enumerate(_select_values(document, service.phrases)):
        nodes = _select_values(node, service.words) if service.words else []
        words = [_parse_item(word, service.text, service) for word in nodes]
        is_root = node is document and not service.phrase_text
        phrase = _parse_item({} if is_root else node, service.phrase_text, service)
        if service.has_channel_phrases:
            phrase = phrase._replace(channel=str(index))
        phrases.append((phrase, words))
    if service.has_summary_phrase and phrases:
        summary = {word[:3] for word in phrases[-1][1]}
        earlier = [p for p in phrases[:-1] if not (p[1] and summary >= {w[:3] for w in p[1]})]
        phrases = [*earlier, phrases[-1]]
    parts = [
        part for pair in phrases for part in _split_phrase(*pair, service) if part[0].text.strip()
    ]
    return list(_build_segments(parts))


def _split_phrase(
    phrase: _Item, words: list[_Item], service: ServiceFormat
) -> Iterator[tuple[_Item, list[_Item]]]:
    """Parts with one channel and one speaker, each with its text and its words."""
    if not words or (service.prefers_phrase_text and phrase.text):
        yield phrase, words
        return
    channels: dict[str | None, list[_Item]] = defaultdict(list)
    channel = phrase.channel
    for word in words:
        previous = channels[channel := word.channel or channel]
        if previous and (word.is_punctuation or word.text.isspace()):
            word = word._replace(label=previous[-1].label)
        previous.append(word)
    for channel, channel_words in channels.items():
        for label, group in groupby(channel_words, key=lambda word: word.label or phrase.label):
            run = list(group)
            yield _Item(_join_items(run), None, None, label, channel), run


def _join_items(words: list[_Item]) -> str:
    if any(word.text.isspace() for word in words):  # the spaces are items too
        return "".join(word.text for word in words)
    tokens: list[str] = []
    for previous, word in zip([None, *words], words, strict=False):
        if previous and (word.is_punctuation or previous.attaches_to_next):
            tokens[-1] += word.text
        else:
            tokens.append(word.text)
    return join_tokens(tokens)


def _build_segments(parts: list[tuple[_Item, list[_Item]]]) -> Iterator[Segment]:
    """A missing start is the previous end in the channel, and a missing end the next start."""
    starts = [
        next((item.start for item in (phrase, *words) if item.start is not None), None)
        for phrase, words in parts
    ]
    previous_ends: dict[str | None, float] = defaultdict(float)
    for (phrase, words), start, next_start in zip(parts, starts, [*starts[1:], None], strict=False):
        ends = [item.end for item in (phrase, *words) if item.end is not None]
        if start is None and not ends:
            raise ValueError(f"the text {phrase.text.strip()[:40]!r} has no time")
        pieces = []
        for word in words:
            if word.end is not None and word.text.strip() and not word.is_punctuation:
                # protobuf omits a start of zero.
                word_start = 0.0 if word.start is None else word.start
                if len(word.text.split()) <= MAX_TIMED_TOKEN_WORDS:
                    pieces.append(Word(word.text, word_start, max(word_start, word.end)))
        start = previous_ends[phrase.channel] if start is None else start
        estimate = start + SECONDS_PER_CHARACTER * len(phrase.text)
        end = max(
            ends, default=estimate if next_start is None or next_start < start else next_start
        )
        previous_ends[phrase.channel] = end
        yield Segment(
            cut_words(phrase.text, start, end, pieces),
            label=phrase.label,
            channel=phrase.channel,
            is_coarse=not ends and start.is_integer(),
        )
