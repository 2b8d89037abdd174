"""Give each word of a transcript a speaker."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Bools, Floats, Ints
from floorholder.datatypes.words import UNKNOWN, Segment, Word
from floorholder.transcripts.voice_activity import VoiceActivity, list_words

# The costs of a speaker change. A word's evidence is at most 1, and two changes cost less, so one
# unambiguous word can have its own speaker.
CHANGE_INSIDE_CLAUSE = 0.45
CHANGE_AFTER_CLAUSE = 0.25
CHANGE_AFTER_SENTENCE = 0.02
FRAGMENT_COSTS = (1.3, 0.8)
"""The cost of a change that cuts one word, or two, off either end of a sentence."""
MAX_SENTENCE_WORDS = 40
"""A longer sentence shows that the text has no reliable punctuation."""
UNTIMED_WEIGHT = 0.15
"""The weight of a word's evidence in a segment that has no word times."""
LABEL_BONUS = 0.5
"""Added to the evidence for an active speaker whose label is on the segment."""
LONG_PAUSE = 1.0
"""Seconds between two words that end a segment."""
MAX_SEGMENT_DISTANCE, MAX_WORD_DISTANCE = 2.0, 5.0
"""Seconds from any speech beyond which a whole segment, or any word, has no speaker."""
MAX_TAG_WORDS = 4
_SOUND_TAG = re.compile(
    r"\s*(\([^()]+\)|\[[^\[\]]+\]|<[^<>]+>|\*[^*]+\*|\uff08[^\uff09]+\uff09)\W?"
)


def attribute_words(
    segments: list[Segment],
    names: Sequence[str],
    activity: Bools,
    posteriors: Floats,
    labels: Mapping[str, int],
) -> list[Segment]:
    """The same words in the same order, in segments of one speaker each.

    `activity` and `posteriors` are [T, P], and `labels` gives the column of a segment's label.
    Speakers are the Viterbi path through the words' evidence. A change of speaker costs little at
    punctuation and pauses and more elsewhere, which resolves overlaps and imprecise word times.
    """
    speech_frames = VoiceActivity(activity).frames
    segments = [part for segment in segments for part in _split_at_pauses(segment)]
    if not segments or not len(speech_frames):
        return segments

    words = list_words(segments)
    segment_indices = np.repeat(range(len(segments)), [len(segment.words) for segment in segments])
    pairs = [_compute_support(word, activity, posteriors, speech_frames) for word in words]
    support, distances = map(np.array, zip(*pairs, strict=True))
    evidence = support / support.max(axis=1, keepdims=True)
    columns = range(len(names))
    has_label = np.array([[labels.get(s.label) == column for column in columns] for s in segments])
    evidence += LABEL_BONUS * (support > 0) * has_label[segment_indices]
    weights = np.concatenate([_compute_weights(segment.words) for segment in segments])
    weights /= 1 + distances
    path = decode_best_path(weights[:, None] * evidence, _compute_change_costs(segments))
    confidences = support[range(len(words)), path] / support.sum(axis=1) / (1 + distances)
    first_words = np.flatnonzero(np.diff(segment_indices, prepend=-1))
    segment_distances = np.minimum.reduceat(distances, first_words)[segment_indices]
    is_near = (segment_distances <= MAX_SEGMENT_DISTANCE) & (distances <= MAX_WORD_DISTANCE)

    attributed = []
    for (_, column), group in groupby(
        range(len(words)), key=lambda i: (segment_indices[i], path[i] if is_near[i] else None)
    ):
        members = list(group)
        speaker = UNKNOWN if column is None else names[column]
        confidence = None if column is None else float(confidences[members].mean())
        attributed.append(Segment([words[index] for index in members], speaker, confidence))
    return attributed


def decode_best_path(evidence: Floats, costs: Floats) -> Ints:
    """Viterbi: evidence [W, P] and the cost of a change before each word [W] -> speakers [W]."""
    speakers = np.arange(evidence.shape[1])
    backpointers = np.empty(evidence.shape, dtype=np.intp)
    scores = np.zeros(len(speakers))
    for word, cost in enumerate(costs):
        best = scores.argmax()
        backpointers[word] = np.where(scores >= scores[best] - cost, speakers, best)
        scores = np.maximum(scores, scores[best] - cost) + evidence[word]
    path = np.full(len(evidence), scores.argmax())
    for word in range(len(path) - 1, 0, -1):
        path[word - 1] = backpointers[word, path[word]]
    return path


def _compute_support(
    word: Word, activity: Bools, posteriors: Floats, speech_frames: Ints
) -> tuple[Floats, float]:
    """[P] a word's posterior mass in each speaker's turns, and its distance in seconds to speech.

    A word outside all turns gets the mass of the nearest speech frame.
    """
    first = round(word.start * FRAME_RATE)
    last = max(round(word.end * FRAME_RATE), first + 1)
    low, high = np.searchsorted(speech_frames, (first, last))
    frames, distance = speech_frames[low:high], 0
    if not len(frames):
        neighbors = speech_frames[max(low - 1, 0) : low + 1]
        frames = neighbors[[np.abs(neighbors - (first + last - 1) / 2).argmin()]]
        distance = max(first - frames[0], frames[0] - last)
    # Realignment and corrections can make a turn where the posterior is near zero.
    support: Floats = (activity[frames] * (posteriors[frames] + 0.1)).sum(axis=0)
    return support, distance / FRAME_RATE


def _compute_weights(words: list[Word]) -> list[float]:
    """An untimed word among timed ones has weight 0, and so follows its neighbors."""
    if any(word.timed for word in words):
        return [float(word.timed) for word in words]
    return [UNTIMED_WEIGHT] * len(words)


def _compute_change_costs(segments: list[Segment]) -> Floats:
    """[W] the cost of a change of speaker before each word."""
    words = list_words(segments)
    sentence_starts = _find_sentence_starts(words)
    costs = np.zeros(len(words))
    for index, (previous, word) in enumerate(pairwise(words), 1):
        cost = CHANGE_AFTER_CLAUSE if previous.ends_clause else CHANGE_INSIDE_CLAUSE
        costs[index] = cost * (1 - min(max(word.start - previous.end, 0) / LONG_PAUSE, 0.9))
    costs[[index for index in sentence_starts if 0 < index < len(words)]] = CHANGE_AFTER_SENTENCE
    costs[np.cumsum([len(segment.words) for segment in segments])[:-1]] = 0
    labels = [segment.label for segment in segments for _ in segment.words]
    for first, stop in pairwise(sentence_starts):
        for index in range(first + 1, stop) if stop - first <= MAX_SENTENCE_WORDS else ():
            fragment_length = min(index - first, stop - index)
            pause = words[index].start - words[index - 1].end
            is_separate = pause > MAX_SEGMENT_DISTANCE or labels[index] != labels[index - 1]
            if fragment_length <= len(FRAGMENT_COSTS) and not is_separate:
                costs[index] = FRAGMENT_COSTS[fragment_length - 1]
    return costs


def _find_sentence_starts(words: list[Word]) -> list[int]:
    """Ascending indices. A sound tag such as "(laughs)" counts as a sentence of its own."""
    starts = {0}
    for index, word in enumerate(words):
        if word.ends_sentence:
            starts.add(index + 1)
        if not word.text.lstrip()[:1].isalnum():
            for stop in range(index + 1, min(index + MAX_TAG_WORDS, len(words)) + 1):
                if _SOUND_TAG.fullmatch("".join(part.text for part in words[index:stop])):
                    starts |= {index, stop}
    return sorted(starts)


def _split_at_pauses(segment: Segment) -> list[Segment]:
    parts = [Segment(segment.words[:1], label=segment.label)]
    for previous, word in pairwise(segment.words):
        if previous.timed and word.timed and word.start - previous.end > LONG_PAUSE:
            parts.append(Segment([], label=segment.label))
        parts[-1].words.append(word)
    return parts
