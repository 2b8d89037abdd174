"""The speech to recognize, packed into windows that end at turns and pauses.

Whisper takes as long for one second as for thirty, so a window holds as many turns as fit.
"""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np

from floorholder.common.arrays import FRAME_RATE, FRAME_SHIFT, Bools, Floats, Ints, find_runs
from floorholder.datatypes.words import Word

MAX_WINDOW_FRAMES, MIN_WINDOW_FRAMES = 2950, 2200
"""The last window may be shorter."""
MARGIN_FRAMES = 30
"""Included on either side of speech, for its faint edges and as a pause."""
SENTENCE_BONUS, CLAUSE_BONUS = 0.6, 0.3
"""Seconds. A splice prefers a word boundary with such punctuation to one this much nearer."""


def dilate_speech_mask(is_speech: Bools) -> Bools:
    dilated = np.zeros_like(is_speech)
    for start, end in find_runs(is_speech).tolist():
        dilated[max(start - MARGIN_FRAMES, 0) : end + MARGIN_FRAMES] = True
    return dilated


def pack_windows(
    is_selected: Bools, activity: Bools, read_samples: Callable[[Ints], Floats]
) -> Iterator[Ints]:
    """The frames of each window, from the mask `is_selected` [T] and `activity` [T, P].

    A window ends at the frame that maximizes boundary score + quietness (0 to 1) + lateness (0 to
    0.5). Quietness decides where there is no pause.
    """
    frames, scores = np.flatnonzero(is_selected), _score_boundaries(activity)
    while len(frames) > MAX_WINDOW_FRAMES:
        candidates = frames[MIN_WINDOW_FRAMES:MAX_WINDOW_FRAMES]
        power = (read_samples(candidates).reshape(-1, FRAME_SHIFT) ** 2).mean(axis=1)
        power = np.convolve(np.pad(power, 7, "edge"), np.ones(15), "valid")
        quietness = 1 - np.sqrt(power / max(power.max(), 1e-20))
        lateness = np.linspace(0, 0.5, len(candidates))
        length = MIN_WINDOW_FRAMES + int(np.argmax(scores[candidates] + quietness + lateness))
        yield frames[:length]
        frames = frames[length:]
    if len(frames):
        yield frames


def unpack_phrases(phrases: list[list[Word]], frames: Ints) -> list[list[Word]]:
    """Map times in a window to times in the recording, and split phrases at the splices.

    A word near a splice may be timed on its wrong side, which can be minutes away. So each splice
    is put at the word boundary that minimizes distance - punctuation bonus.
    """
    words = [word for phrase in phrases for word in phrase]
    splices = np.flatnonzero(np.diff(frames) > 1) + 1
    gap_starts = np.array([-np.inf, *(word.end for word in words)])
    gap_ends = np.array([*(word.start for word in words), np.inf])
    bonuses = [max(SENTENCE_BONUS * w.ends_sentence, CLAUSE_BONUS * w.ends_clause) for w in words]
    times = splices[:, None] / FRAME_RATE
    costs = np.maximum(gap_starts - times, times - gap_ends).clip(0) - np.array([0, *bonuses])
    piece_indices = np.searchsorted(np.sort(costs.argmin(axis=1)), range(len(words)), "right")
    bounds = [0, *splices.tolist(), len(frames)]

    def map_word(index: int) -> Word:
        word, low, high = words[index], *bounds[piece_indices[index] :][:2]
        margin = min(MARGIN_FRAMES, high - low)
        first = min(max(round(word.start * FRAME_RATE), low), high - margin)
        last = min(max(round(word.end * FRAME_RATE), low + margin, first + 1), high) - 1
        return Word(word.text, int(frames[first]) / FRAME_RATE, int(frames[last] + 1) / FRAME_RATE)

    phrase_indices = [index for index, phrase in enumerate(phrases) for _ in phrase]
    groups = groupby(range(len(words)), key=lambda i: (phrase_indices[i], piece_indices[i]))
    return [list(map(map_word, indices)) for _, indices in groups]


def _score_boundaries(activity: Bools) -> Floats:
    """[T] the score for ending a window at each frame.

    It is -0.5 in overlap and 0.3 at a speaker change without a pause. Inside a pause it is 0.5 +
    min(seconds, 0.5), and 1 more if the speaker changes.
    """
    scores = -0.5 * (activity.sum(axis=1) > 1)
    is_change = (activity[1:] > activity[:-1]).any(axis=1) & ~(activity[1:] & activity[:-1]).any(1)
    scores[1:][is_change] = 0.3
    for start, end in find_runs(activity.sum(axis=1) == 0).tolist():
        changes_speaker = end == len(activity) or (activity[start - 1] != activity[end]).any()
        inset = min((end - start - 1) // 2, MARGIN_FRAMES - 1)
        seconds = min((end - start) / FRAME_RATE, 0.5)
        scores[start + inset : end - inset] = seconds + 0.5 + changes_speaker
    return np.asarray(scores)
