"""`--anonymize`: replacing names and phrases in words, speaker names and recording ids."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from floorholder.datatypes.diarization import Anonymization, Diarization
from floorholder.datatypes.spans import Span, merge_spans
from floorholder.datatypes.words import UNKNOWN, Segment, Word
from floorholder.formats.text import sanitize_field
from floorholder.naming.labels import rename_speakers
from floorholder.naming.replacements import Replacement, Replacements

SILENCE_MARGIN_SECONDS = 0.2
"""On either side of a replaced word, for the error of its timestamps."""

_Position = tuple[int, int, int]
"""The indices of a segment, of a word in it, and of a character in that."""


def anonymize_diarization(
    diarization: Diarization, uncorrected: Diarization, table: Replacements
) -> Diarization:
    """`uncorrected` has the words as spoken, which must be silenced even if they were corrected."""
    counts: Counter[Replacement] = Counter()
    names: list[str] = []
    for name in diarization.speaker_names:
        base = table.anonymize_text(name, counts)
        candidates = (base if number == 1 else f"{base} {number}" for number in count(1))
        used_names = {UNKNOWN, *map(sanitize_field, names)}
        names.append(next(n for n in candidates if sanitize_field(n) not in used_names))
    segments, spans = _replace_phrases(diarization.segments or [], table, counts)
    if diarization.has_corrections:
        spans += _replace_phrases(uncorrected.segments or [], table, Counter())[1]
        spans += _find_typed_redactions(diarization.segments or [], table)
    margin = SILENCE_MARGIN_SECONDS
    silenced = merge_spans((max(start - margin, 0), end + margin) for start, end in spans)
    recording = table.anonymize_id(diarization.recording, counts)
    match_counts = [(row.line_number, row.text, counts[row]) for row in table.rows]
    anonymized = replace(
        diarization,
        recording=recording,
        audio=None,
        segments=diarization.segments and segments,
        asr_cache_text="",
        anonymization=Anonymization(match_counts, silenced),
    )
    return rename_speakers(anonymized, names)


def _replace_phrases(
    segments: list[Segment], table: Replacements, counts: Counter[Replacement]
) -> tuple[list[Segment], list[Span]]:
    """The new segments, and the spans of the replaced words. The leftmost longest match wins."""
    substitutes: dict[_Position, str] = {}
    matches = sorted(_find_phrases(segments, table), key=lambda m: (m[0][0], -len(m[0])))
    for positions, row in matches:
        if unclaimed := [position for position in positions if position not in substitutes]:
            substitutes |= dict.fromkeys(unclaimed, "") | {unclaimed[0]: row.text}
            counts[row] += 1
    matched_words = {position[:2] for position in substitutes}
    replaced, spans = [], []
    for segment_index, segment in enumerate(segments):
        words: list[Word] = []
        for index, word in enumerate(segment.words):
            if (segment_index, index) not in matched_words:
                words.append(word)
                continue
            spans.append(_get_spoken_span(word, segment))
            parts = [substitutes.get((segment_index, index, n), c) for n, c in enumerate(word.text)]
            text = "".join(parts)
            if words and not parts[0]:  # the continuation of a phrase
                words[-1] = words[-1]._replace(text=words[-1].text + text, end=word.end)
            elif text.strip():
                words.append(word._replace(text=text))
        if words:
            replaced.append(segment._replace(words=words))
    return replaced, spans


def _find_phrases(
    segments: list[Segment], table: Replacements
) -> Iterator[tuple[list[_Position], Replacement]]:
    """In the whole transcript, and in each speaker's words, as another's may split a phrase."""
    for speaker in None, *dict.fromkeys(segment.speaker for segment in segments):
        indices = [n for n, segment in enumerate(segments) if speaker in (None, segment.speaker)]
        text = "".join(word.text for n in indices for word in segments[n].words)
        if matches := table.find_matches(text):
            positions = [
                (n, index, offset)
                for n in indices
                for index, word in enumerate(segments[n].words)
                for offset in range(len(word.text))
            ]
            yield from ((positions[start:end], row) for start, end, row in matches)


def _find_typed_redactions(segments: list[Segment], table: Replacements) -> list[Span]:
    """Words that the user typed for spoken ones: in square brackets, or of a replacement."""
    typed = Replacements(tuple(row._replace(original=row.text) for row in table.rows))
    spans = _replace_phrases(segments, typed, Counter())[1]
    for segment in segments:
        depth = 0
        for word in segment.words:
            if depth := depth + word.text.count("["):
                spans.append(_get_spoken_span(word, segment))
            depth = max(depth - word.text.count("]"), 0)
    return spans


def _get_spoken_span(word: Word, segment: Segment) -> Span:
    """A word with estimated times may be anywhere in its segment."""
    return (word.start, word.end) if word.timed else (segment.start, segment.end)
