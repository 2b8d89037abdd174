"""SubRip (SRT) and WebVTT subtitles."""

import html
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_HOURS, MAX_SECONDS
from floorholder.formats.text import read_lines

logger = logging.getLogger(__name__)

_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)(?:[.,](\d+))?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_MALFORMED_TIMING = re.compile(r"-?\d+[:.,][\d:.,]+\s*[-\u2013\u2014]+\s*(>.*|\d+:\d+:\d+[.,]\d+)")
_UNPADDED = re.compile(r":\d[:.,]")
_VTT_METADATA_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s.*)?")
_VTT_TAG = re.compile(
    r"(<rt>.*?</rt>|</?(?:[cibuv]|lang|ruby|font)(?:[.\s][^>]*)?>|<\d[\d:.]+>)", re.IGNORECASE
)
_SRT_TAG_NAME = r"/?(?:[ibusv]|font)(?:\s[^>]*)?>"
_SRT_TAG = re.compile(rf"(<{_SRT_TAG_NAME}|\{{\\(?!\u2060)[^}}]*\}})", re.IGNORECASE)
_VOICE = re.compile(r"<v(?:\.\S*)?\s([^>]*)>", re.IGNORECASE)
_TRAILING_DASH = re.compile(r"(?<=\n)[-\u2010-\u2014]\s*\Z")
_WORD_JOINER = "\u2060"
_EMPHASIS = re.compile(r"<(/?)(?:[biuc]|font)\b", re.IGNORECASE)

DASH = re.compile(r"[-\u2010-\u2014](?![-\d])\s*")
"""A dialogue dash, at the start of a line. A minus sign is none."""
LABEL = re.compile(
    rf"(?:{DASH.pattern}|>>\s*)?"
    r"(?:\[(?P<boxed>[^\]\n]{1,60})\]\s*:|[\[(](?P<bare>[^\])\n]{1,20})[\])]"
    r"|(?P<plain>[^:\uff1a\n?!\[]{1,60})(?::(?=\s|$)|\uff1a))\s*"
)
"""What may be a speaker's label, at the start of a line."""


class Cue(NamedTuple):
    start: float
    end: float
    text: str
    """Plain, with its line breaks."""
    speaker: str = ""
    stamps: tuple[tuple[int, float], ...] = ()
    """Offsets in the text, each with its time."""
    emphasis: tuple[int, int] | None = None
    """The offsets of the last part of the text that is underlined, colored or otherwise styled."""


def read_subtitles(path: Path) -> list[Cue]:
    """The cues of an SRT or VTT file as it lists them, cut where their voice tag changes.

    pysubs2 is not used here: it takes VTT notes and cue names for speech, and drops lines that
    hold word times.
    """
    vtt = path.suffix.lower() == ".vtt"
    lines = dict(
        read_lines(path, replaces_invalid=vtt)
    )  # VTT is UTF-8 by definition; SRT may be anything
    timings = {n: timing for n, line in lines.items() if (timing := _TIMING.fullmatch(line))}
    # Teams pads no field, not even the milliseconds: its 0:0:2.90 is 2.090 s.
    is_unpadded = any(_UNPADDED.search(timing[0]) for timing in timings.values())
    is_unpadded &= any(len(timing[8] or "") == 3 for timing in timings.values())
    blocks: list[tuple[int, float, float, list[str]]] = []
    body: list[str] = []
    for number, line in lines.items():
        opens_block = number - 1 not in lines
        if number in timings:
            fields, body = timings[number].groups("0"), []
            start, end = (
                _parse_timestamp(fields[:4], is_unpadded),
                _parse_timestamp(fields[4:], is_unpadded),
            )
            if max(start, end) > MAX_SECONDS:
                raise InputError(f"{path}:{number}: past the limit of {MAX_HOURS} hours")
            blocks.append((number, start, end, body))
        elif _MALFORMED_TIMING.fullmatch(line):
            raise InputError(f"{path}:{number}: expected times like 00:01:02,500 --> 00:01:04,000")
        elif vtt and opens_block and _VTT_METADATA_BLOCK.fullmatch(line):
            body = []
        elif not (number + 1 in timings and (opens_block or line.isdigit())):
            body.append(line)  # anything but the next cue's name or number
    if lines and not blocks and not next(iter(lines.values())).startswith("WEBVTT"):
        raise InputError(f"{path}: no cue with times like 00:01:02,500 --> 00:01:04,000")

    cues: list[Cue] = []
    reversed_lines = []
    for index, (number, start, end, body) in enumerate(blocks):
        if end < start:
            reversed_lines.append(number)
            following = blocks[index + 1][1] if index + 1 < len(blocks) else start + 2
            is_swapped = not cues or end > cues[-1].start
            start, end = (end, start) if is_swapped else (start, max(start, following))
        cues += distribute_cue_time(_split_voices("\n".join(body), vtt), start, end)
    if reversed_lines:
        message = "%s:%d: the cue ends before it starts; repaired the times of %d such cues"
        logger.warning(message, path, reversed_lines[0], len(reversed_lines))
    return cues


def distribute_cue_time(parts: list[Cue], start: float, end: float) -> list[Cue]:
    """The parts of one cue, one after the other, each with time in proportion to its text."""
    total, offset, timed = sum(len(part.text) for part in parts) or 1, 0, []
    for part in parts:
        first, offset = start + (end - start) * offset / total, offset + len(part.text)
        timed.append(part._replace(start=first, end=start + (end - start) * offset / total))
    return [*timed[:-1], timed[-1]._replace(end=end)]


def _parse_timestamp(fields: tuple[str, ...], is_unpadded: bool = False) -> float:
    hours, minutes, seconds, fraction = fields
    fraction = fraction.zfill(3) if is_unpadded else fraction
    return float(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")


def _split_voices(markup: str, vtt: bool) -> list[Cue]:
    """The text of each voice in a cue, without times."""
    parts, emphasis_start = [Cue(0, 0, "")], 0
    for index, token in enumerate((_VTT_TAG if vtt else _SRT_TAG).split(markup)):
        cue = parts[-1]
        if index % 2 == 0:
            text = html.unescape(token) if vtt else token
            parts[-1] = cue._replace(text=cue.text + text.replace(_WORD_JOINER, ""))
        elif voice := _VOICE.fullmatch(token):
            parts.append(Cue(0, 0, "", " ".join(html.unescape(voice[1]).split())))
        elif stamp := re.fullmatch(_TIME, token[1:-1]):
            time = min(_parse_timestamp(stamp.groups("0")), MAX_SECONDS)
            parts[-1] = cue._replace(stamps=(*cue.stamps, (len(cue.text), time)))
        elif emphasis := _EMPHASIS.match(token):
            if emphasis[1]:
                parts[-1] = cue._replace(emphasis=(emphasis_start, len(cue.text)))
            else:
                emphasis_start = len(cue.text)
    if len(parts) > 2:  # dialogue dashes, before or after each voice tag
        parts = [part if part.stamps else _remove_dashes(part) for part in parts]
    return [part for part in parts if part.text.strip(" \n" if part.speaker else " -\n")] or parts[
        -1:
    ]


def _remove_dashes(cue: Cue) -> Cue:
    text = _TRAILING_DASH.sub("", cue.text)
    return cue._replace(text=text[dash.end() :] if (dash := DASH.match(text)) else text)


def format_srt(cues: Iterable[Cue]) -> str:
    """`Name: text`, or either alone if the other is empty."""

    def add_label(cue: Cue) -> Cue:
        first, *rest = cue.text.split("\n")
        # A line that starts like a label would be read as another speaker's.
        text = first + "".join((" " if LABEL.match(line) else "\n") + line for line in rest)
        text = ": ".join(filter(None, (cue.speaker, text)))
        # SRT has no escapes, so an invisible joiner stops text from being read as a tag.
        return cue._replace(
            text=re.sub(f"<(?={_SRT_TAG_NAME})", f"<{_WORD_JOINER}", text, flags=re.I)
        )

    return _format_cues(map(add_label, cues), "srt")


def format_vtt(cues: Iterable[Cue]) -> str:
    """`<v Name>text`, with the name as the text of a cue that has none."""

    def add_voice_tag(cue: Cue) -> Cue:
        name, text = (html.escape(part, quote=False) for part in (cue.speaker, cue.text))
        return cue._replace(text=f"<v {name}>{text or name}" if name else text)

    return _format_cues(map(add_voice_tag, cues), "vtt")


def _format_cues(cues: Iterable[Cue], kind: str) -> str:
    import pysubs2

    subtitles = pysubs2.SSAFile()
    for start, end, text, *_ in cues:
        # pysubs2 and most players obey \N, \h and {\...}; an invisible joiner keeps them text.
        text = re.sub(r"\\(?=[nNh])|(?<=\{)\\", "\\\\\u2060", text)
        subtitles.append(pysubs2.SSAEvent(round(start * 1000), round(end * 1000), text))
    return subtitles.to_string(kind, keep_ssa_tags=True)
