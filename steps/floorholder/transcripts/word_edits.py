"""The user's corrections of words, and of whose they are.

An edit finds its words by their text, as the times that a run gives to words depend on its turns.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from floorholder.common.arrays import FRAME_RATE
from floorholder.datatypes.diarization import Diarization
from floorholder.datatypes.words import UNKNOWN, Segment, Word, cut_words, join_words
from floorholder.formats.corrections import WordEdit
from floorholder.formats.text import sanitize_field
from floorholder.transcripts.voice_activity import VoiceActivity
from floorholder.turns import CORRECTED_CONFIDENCE, Turn

SEARCH_MARGINS = (0.01, 1.0, 5.0)
"""Seconds around an edit in which its words are searched, until all are found."""
REASSIGNMENT_MARGIN_FRAMES = FRAME_RATE // 4
"""A word whose speaker was removed goes to a speaker who is active within this distance."""


class _Entry(NamedTuple):
    midpoint: float
    order: tuple[float, ...]
    """Orders the words of the transcript."""
    word: Word
    segment: int
    speaker: str
    confidence: float | None


_Replacement = tuple[list[_Entry], list[_Entry]]
"""The entries to remove, and those to insert."""


def follow_turns(
    before: Diarization, after: Diarization, new_names: Mapping[str, str]
) -> list[Segment]:
    """The words of `before`, with the speakers of `after`. `new_names` maps the one to the other.

    A word's anchor is the frame of its speaker that is nearest to it. It changes speaker only if
    that speaker is no longer active there.
    """
    old_activity, new_activity = before.compute_activity(), after.compute_activity()
    names, margin = after.speaker_names, REASSIGNMENT_MARGIN_FRAMES
    frames = dict(zip(before.speaker_names, map(np.flatnonzero, old_activity.T), strict=True))

    def find_speaker(word: Word, label: str) -> str:
        anchor = round(_get_midpoint(word) * FRAME_RATE)
        if len(speaker_frames := frames.get(label, np.zeros(0, int))):
            index = int(np.searchsorted(speaker_frames, anchor))
            neighbors = speaker_frames[max(index - 1, 0) : index + 1]
            anchor = int(neighbors[np.abs(neighbors - anchor).argmin()])
        if not 0 <= anchor < len(new_activity):
            return UNKNOWN
        active = [names[column] for column in np.flatnonzero(new_activity[anchor])]
        if new_names.get(label) in active:
            return new_names[label]
        were_active = np.flatnonzero(old_activity[anchor])
        unchanged = {new_names.get(before.speakers[column].name) for column in were_active}
        if active:
            return min(active, key=unchanged.__contains__)
        nearby = new_activity[max(anchor - margin, 0) : anchor + margin].sum(axis=0)
        return names[nearby.argmax()] if nearby.any() and label != UNKNOWN else UNKNOWN

    segments = []
    for segment in before.segments or []:
        label = segment.speaker
        for name, words in groupby(segment.words, key=lambda word: find_speaker(word, label)):
            is_same = name == new_names.get(label)
            confidence = segment.confidence if is_same else CORRECTED_CONFIDENCE
            segments.append(Segment(list(words), name, None if name == UNKNOWN else confidence))
    return segments


def apply_word_edits(
    segments: list[Segment], edits: Sequence[WordEdit], turns: list[Turn], speech: VoiceActivity
) -> list[Segment]:
    """Segments of one speaker each, after the edits."""
    entries = sorted(
        _Entry(
            _get_midpoint(word), (number, index), word, number, segment.speaker, segment.confidence
        )
        for number, segment in enumerate(segments)
        for index, word in enumerate(segment.words)
    )
    names = {sanitize_field(turn.speaker): turn.speaker for turn in turns}
    starts, ends = (np.array([turn[edge] for turn in turns]) for edge in (0, 1))
    for number, original_edit in enumerate(edits, 1):
        edit = original_edit._replace(
            speaker=names.get(sanitize_field(original_edit.speaker), UNKNOWN)
        )
        overlapping = np.flatnonzero((starts <= edit.end) & (edit.start <= ends))
        active_speakers = [turns[index].speaker for index in overlapping]
        if edit.old == edit.new:
            replacements = (
                [_reassign_words(entries, edit)] if edit.speaker in active_speakers else []
            )
        else:
            replacements = list(_list_replacements(entries, edit, number, active_speakers, speech))
        for old, new in replacements:
            for entry in old:
                del entries[bisect_left(entries, entry[:2])]
            for entry in new:
                insort(entries, entry)
    entries.sort(key=lambda entry: entry.order)
    groups = groupby(entries, key=lambda entry: (entry.segment, entry.speaker, entry.confidence))
    return [Segment([entry.word for entry in group], *key[1:]) for key, group in groups]


def _reassign_words(entries: list[_Entry], edit: WordEdit) -> _Replacement:
    old = [entry for entry in _find_words(entries, edit) if entry]
    return old, [
        entry._replace(speaker=edit.speaker, confidence=CORRECTED_CONFIDENCE) for entry in old
    ]


def _list_replacements(
    entries: list[_Entry],
    edit: WordEdit,
    number: int,
    active_speakers: list[str],
    speech: VoiceActivity,
) -> Iterator[_Replacement]:
    """Only the words that differ are replaced, with one on either side."""
    matches, in_span = _find_words(entries, edit), _select_entries(entries, edit.start, edit.end)
    speaker_entries = [
        entry for entry in in_span if entry.speaker == edit.speaker or entry in matches
    ]
    if speaker_entries and join_words(entry.word for entry in speaker_entries) == edit.new:
        return  # the transcript is a corrected one
    if not matches:  # ASR may cover missed speech now; estimated times are unreliable
        speaker_entries = [entry for entry in speaker_entries if entry.word.timed]
    if 2 * matches.count(None) >= len(matches):  # another transcript, or there were no words
        yield (
            speaker_entries,
            _retype_words(
                speaker_entries or [_make_placeholder(entries, edit, number, active_speakers)],
                edit.new,
                speech,
            ),
        )
        return
    old, new = ([word.text for word in cut_words(text, 0, 0)] for text in (edit.old, edit.new))
    for first, *rest in SequenceMatcher(None, old, new, False).get_grouped_opcodes(1):
        last = rest[-1] if rest else first
        known = [(n, entry) for n, entry in enumerate(matches[first[1] : last[2]]) if entry]
        replaced = {entry for _, entry in known}
        for (m, before), (n, after) in pairwise(known):
            if n > m + 1:  # other words replace those that were not found
                replaced |= {
                    e
                    for e in speaker_entries
                    if before.order < e.order < after.order and e not in matches
                }
        if in_order := sorted(replaced, key=lambda entry: entry.order):
            yield in_order, _retype_words(in_order, "".join(new[first[3] : last[4]]), speech)


def _get_midpoint(word: Word) -> float:
    return (word.start + word.end) / 2


def _select_entries(entries: list[_Entry], start: float, end: float) -> list[_Entry]:
    inside = entries[bisect_left(entries, (start,)) : bisect_left(entries, (end,))]
    return sorted(inside, key=lambda entry: entry.order)


def _find_words(entries: list[_Entry], edit: WordEdit) -> list[_Entry | None]:
    """The entry of each of its old words, if there is one."""
    expected_texts = [word.text.strip() for word in cut_words(edit.old, 0, 0)]
    attempts = []
    for margin in SEARCH_MARGINS:
        near = _select_entries(entries, edit.start - margin, edit.end + margin)
        # Two people may say the same word at once, so the speaker's own come first.
        for candidates in [entry for entry in near if entry.speaker == edit.speaker], near:
            if None not in (matches := _match_words(expected_texts, candidates)):
                return matches
        attempts.append(matches)
    return attempts[0]


def _match_words(expected_texts: list[str], candidates: list[_Entry]) -> list[_Entry | None]:
    """Match in order first, then in any order: the page may have reordered overlapped words."""
    matches: list[_Entry | None] = [None] * len(expected_texts)
    unmatched = dict(enumerate(entry.word.text.strip() for entry in candidates))
    for a, b, size in SequenceMatcher(
        None, [*unmatched.values()], expected_texts, False
    ).get_matching_blocks():
        matches[b : b + size] = candidates[a : a + size]
        for index in range(a, a + size):
            del unmatched[index]
    for position in [position for position, entry in enumerate(matches) if not entry]:
        for index in [
            index for index, text in unmatched.items() if text == expected_texts[position]
        ][:1]:
            matches[position] = candidates[index]
            del unmatched[index]
    return matches


def _retype_words(old: list[_Entry], text: str, speech: VoiceActivity) -> list[_Entry]:
    """Each new word inherits the segment and speaker of the old word at its time."""
    pieces = [entry.word for entry in old]
    span = min(word.start for word in pieces), max(word.end for word in pieces)
    is_timed = all(word.timed for word in pieces)
    new, source = [], 0
    for index, word in enumerate(speech.spread_words(cut_words(text, *span, pieces))):
        while source + 1 < len(old) and pieces[source + 1].start <= _get_midpoint(word):
            source += 1
        word, order = word._replace(timed=word.timed and is_timed), (*old[source].order, 0, index)
        new.append(old[source]._replace(midpoint=_get_midpoint(word), order=order, word=word))
    return new


def _make_placeholder(
    entries: list[_Entry], edit: WordEdit, number: int, active_speakers: list[str]
) -> _Entry:
    """An empty entry for inserted words. Its speaker is `edit.speaker`, if active there."""
    earlier = entries[: bisect_left(entries, (edit.start,))]
    last_segment = max((entry.order[0] for entry in earlier), default=-1)
    order = last_segment, math.inf, edit.start, number  # after the segment, not inside it
    speaker = (
        active_speakers[0]
        if active_speakers and edit.speaker not in active_speakers
        else edit.speaker
    )
    return _Entry(
        0, order, Word("", edit.start, edit.end, False), -number, speaker, CORRECTED_CONFIDENCE
    )
