"""Turns and words arranged for reading: paragraphs, subtitle cues and tiers.

page/result.js and page/layout.js do the same in the report.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise

from floorholder.datatypes.words import Segment, Word, join_words
from floorholder.formats.annotations import WORDLESS_LABEL, format_tier_name
from floorholder.formats.subtitles import Cue
from floorholder.formats.textgrid import Interval
from floorholder.turns import Turn, bridge_pauses, is_corrected, speakers_of

MAX_BRIDGED_PAUSE = 0.5
MAX_PARAGRAPH_PAUSE = 3.0
MAX_PARAGRAPH_WORDS = 120
LINE_WIDTH = 42
MAX_CUE_WIDTH = 2 * LINE_WIDTH - 6  # lines break unevenly
MAX_CUE_SECONDS = 7.0
MIN_CUE_SECONDS = 1.0
MIN_CUE_INTERVAL = 0.05
CUE_BREAK_WEIGHT, LINE_BREAK_WEIGHT = 0.35, 0.04
CLAUSE_STRENGTH, MAX_PAUSE_STRENGTH = 0.6, 0.8
"""See `_find_break`."""
# Hangul, kana, Han, full-width forms and emoji take two columns.
_WIDE_CHARACTER = re.compile(
    "[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6"
    "\U0001f300-\U0001faff\U00020000-\U0003ffff]"
)


def bridge_turns_for_reading(turns: Iterable[Turn], exclusive: bool) -> list[Turn]:
    """Bridge short pauses; if `exclusive`, only those in which nobody else speaks.

    A corrected turn retains the boundaries that the user gave it.
    """
    in_order = sorted(turns, key=lambda turn: turn[:3] if exclusive else (turn.speaker, *turn[:2]))
    readable: list[Turn] = []
    for (_, is_fixed), group in groupby(in_order, key=lambda t: (t.speaker, is_corrected(t))):
        readable += bridge_pauses(group, -math.inf if is_fixed else MAX_BRIDGED_PAUSE)
    return sorted(readable, key=lambda turn: turn[:3])


def join_paragraphs(segments: Iterable[Segment]) -> list[Segment]:
    """Join one speaker's consecutive segments, up to a long pause or a long paragraph."""
    joined: list[Segment] = []
    for segment in segments:
        if (
            joined
            and joined[-1].speaker == segment.speaker
            and segment.start - joined[-1].words[-1].end <= MAX_PARAGRAPH_PAUSE
            and len(joined[-1].words) < MAX_PARAGRAPH_WORDS
        ):
            joined[-1].words.extend(segment.words)
        else:
            joined.append(Segment(list(segment.words), segment.speaker))
    return joined


def list_cues(turns: list[Turn], segments: list[Segment] | None, has_transcript: bool) -> list[Cue]:
    """Without a transcript, each turn that has no typed words gets a cue with no text."""
    cues = build_subtitle_cues(segments or [])
    if not has_transcript:
        rows = group_words_by_turn(turns, segments or [])
        cues += [Cue(turn.start, turn.end, "", turn.speaker) for turn, words in rows if not words]
    return sorted(cues, key=lambda cue: cue.start)


def build_subtitle_cues(segments: Iterable[Segment]) -> list[Cue]:
    """Cues of at most two lines that last long enough to be read, in order of time.

    Each speaker's words stay in order, even if their times are equal or go backward.
    """
    drafts: list[Cue] = []
    last_starts: dict[str, float] = {}
    for segment in segments:
        name = segment.speaker
        indent = min(_measure_width(name) + 2, LINE_WIDTH // 2)
        for part in map(Segment, _split_into_cues(segment.words, indent)):
            last_starts[name] = max(part.start, last_starts.get(name, part.start))
            drafts.append(Cue(last_starts[name], part.end, _wrap_lines(part.words, indent), name))
    drafts.sort(key=lambda cue: cue.start)
    starts = list(accumulate((c.start for c in drafts), lambda a, b: max(a + MIN_CUE_INTERVAL, b)))
    return [
        cue._replace(start=start, end=max(cue.end, min(start + MIN_CUE_SECONDS, next_start)))
        for cue, (start, next_start) in zip(drafts, pairwise([*starts, math.inf]), strict=True)
    ]


def _split_into_cues(words: list[Word], indent: int) -> Iterator[list[Word]]:
    is_too_wide = indent + _measure_width(join_words(words)) > MAX_CUE_WIDTH
    if len(words) > 1 and (is_too_wide or words[-1].end - words[0].start > MAX_CUE_SECONDS):
        index = _find_break(words, 0, CUE_BREAK_WEIGHT)
        yield from _split_into_cues(words[:index], indent)
        yield from _split_into_cues(words[index:], indent)
    else:
        yield words


def _wrap_lines(words: list[Word], indent: int) -> str:
    if len(words) == 1 or indent + _measure_width(join_words(words)) <= LINE_WIDTH:
        return join_words(words)
    index = _find_break(words, indent, LINE_BREAK_WEIGHT)
    return f"{join_words(words[:index])}\n{join_words(words[index:])}"


def _find_break(words: list[Word], indent: int, weight: float) -> int:
    """The index that maximizes weight * strength - |proportion of the width before it - 0.5|.

    strength is the highest of: 1 after a sentence, CLAUSE_STRENGTH after a clause, and the pause
    in seconds up to MAX_PAUSE_STRENGTH.
    """
    offsets = list(accumulate((_measure_width(word.text) for word in words), initial=indent))

    def score_break(index: int) -> float:
        previous = words[index - 1]
        pause = min(max(words[index].start - previous.end, 0.0), MAX_PAUSE_STRENGTH)
        strength = max(previous.ends_sentence, CLAUSE_STRENGTH * previous.ends_clause, pause)
        return weight * strength - abs(offsets[index] / offsets[-1] - 0.5)

    return max(range(1, len(words)), key=score_break)


def _measure_width(text: str) -> int:
    return len(text) + len(_WIDE_CHARACTER.findall(text))


def group_words_by_turn(
    turns: list[Turn], segments: list[Segment]
) -> list[tuple[Turn, list[Word]]]:
    """Each turn in order of time, with its speaker's words that lie in it or nearest to it.

    The words of a speaker with no turn, such as `unknown`, get turns of their own.
    """
    speakers = {turn.speaker for turn in turns}
    unmatched = [segment for segment in segments if segment.speaker not in speakers]
    spans = [Turn(s.start, max(s.end, s.start + 0.01), s.speaker) for s in unmatched]
    turns = turns + bridge_pauses(spans, MAX_BRIDGED_PAUSE)
    rows: list[tuple[Turn, list[Word]]] = []
    for speaker in speakers_of(turns):
        speaker_turns = [turn for turn in turns if turn.speaker == speaker]
        borders = [(a.end + b.start) / 2 for a, b in pairwise(speaker_turns)]
        groups: list[list[Word]] = [[] for _ in speaker_turns]
        for word in (w for s in segments if s.speaker == speaker for w in s.words):
            groups[bisect_left(borders, (word.start + word.end) / 2)].append(word)
        rows += zip(speaker_turns, groups, strict=True)
    return sorted(rows, key=lambda row: row[0][:3])


def build_speaker_tiers(turns: list[Turn], segments: list[Segment]) -> dict[str, list[Interval]]:
    """A tier for each speaker. To Praat an empty label means silence, so none is left empty."""
    tiers: dict[str, list[Interval]] = {}
    for turn, words in group_words_by_turn(turns, segments):
        interval = turn.start, turn.end, join_words(words) or WORDLESS_LABEL
        tiers.setdefault(format_tier_name(turn.speaker), []).append(interval)
    return tiers
