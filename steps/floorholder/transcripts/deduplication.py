"""Remove passages that a recognizer wrote twice. A real repetition has speech for both copies."""

import numpy as np

from floorholder.common.arrays import Bools
from floorholder.datatypes.words import Segment, Word, normalize_spelling
from floorholder.transcripts.voice_activity import VoiceActivity, get_word_times, list_words

MIN_PASSAGE_WORDS, MAX_PASSAGE_WORDS = 3, 120
MIN_WORD_SECONDS = 0.06
"""The minimum mean duration of a word in real speech."""
TIME_TOLERANCE = 0.5
"""Seconds."""


def remove_duplicate_segments(segments: list[Segment], speech: VoiceActivity) -> list[Segment]:
    words = [word for segment in segments for word in speech.spread_words(segment.words)]
    labels = [segment.label for segment in segments for _ in segment.words]
    # The key has the label, as two speakers may say the same words at once.
    keys = [
        f"{label} {normalize_spelling(w.text) or w.text}"
        for label, w in zip(labels, words, strict=True)
    ]
    is_duplicate = _find_loops(words, keys, speech) | _find_chunk_overlaps(words, keys)
    flags = iter(is_duplicate.tolist())
    retained = [s._replace(words=[word for word in s.words if not next(flags)]) for s in segments]
    return [segment for segment in retained if segment.words] if list_words(retained) else segments


def _find_loops(words: list[Word], keys: list[str], speech: VoiceActivity) -> Bools:
    """Copies of the words just before them, which have no speech to themselves."""
    times, is_duplicate = get_word_times(words), np.zeros(len(words), bool)
    last_indices: dict[tuple[str, ...], int] = {}
    for index in range(len(words) - MIN_PASSAGE_WORDS + 1):
        prefix = tuple(keys[index : index + MIN_PASSAGE_WORDS])
        before, last_indices[prefix] = last_indices.get(prefix, -MAX_PASSAGE_WORDS - 1), index
        length = index - before
        if (
            is_duplicate[index]
            or length > MAX_PASSAGE_WORDS
            or keys[before:index] != keys[index : index + length]
        ):
            continue
        copy = times[index : index + max(length, MIN_PASSAGE_WORDS)]
        if copy[:, 1].max() < times[before:index, 0].min() - TIME_TOLERANCE:
            continue  # an outlier time is no evidence of a copy
        span = np.array([[max(copy[0, 0], times[index - 1, 1]), copy[:, 1].max()]])
        if len(speech.frames) and speech.measure_speech(span)[0] < MIN_WORD_SECONDS * len(copy):
            is_duplicate[index : index + len(copy)] = True
    return is_duplicate


def _find_chunk_overlaps(words: list[Word], keys: list[str]) -> Bools:
    """Words that repeat earlier words at the same times, as where two chunks overlap."""
    is_duplicate, frontier = np.zeros(len(words), bool), 0.0
    seen: set[tuple[str, int]] = set()
    run: list[int] = []
    for index, (word, key) in enumerate(zip(words, keys, strict=True)):
        time_bin = round(word.start / TIME_TOLERANCE)
        is_behind = (word.start + word.end) / 2 < frontier
        if is_behind and any((key, time_bin + step) in seen for step in (-1, 0, 1)):
            run.append(index)
            is_duplicate[run[-MIN_PASSAGE_WORDS:]] = len(run) >= MIN_PASSAGE_WORDS
        else:
            run, frontier = [], max(frontier, min(word.end, word.start + 1))
            seen.add((key, time_bin))
    return is_duplicate
