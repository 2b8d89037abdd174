"""A recording's speech frames, against which a transcript's times are checked."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Bools, Floats, Ints, find_runs
from floorholder.datatypes.spans import Span
from floorholder.datatypes.words import Segment, Word


class VoiceActivity:
    def __init__(self, activity: Bools) -> None:
        """From the speakers' activity, [T, P]."""
        self.frames: Ints = np.flatnonzero(activity.any(axis=1))
        self.duration = len(activity) / FRAME_RATE

    def get_frames(self, start: float, end: float) -> Ints:
        bounds = round(start * FRAME_RATE), round(end * FRAME_RATE)
        return self.frames[slice(*np.searchsorted(self.frames, bounds))]

    def measure_speech(self, times: Floats) -> Floats:
        """[N] the seconds of speech in each of the spans [N, 2]."""
        indices = np.searchsorted(self.frames, np.rint(times * FRAME_RATE).astype(np.intp))
        return np.asarray(np.diff(indices)[:, 0] / FRAME_RATE)

    def score_coverage(self, times: Floats) -> float:
        """The seconds of speech in the union of the spans [N, 2], less its other seconds."""
        times = times[np.argsort(times[:, 0], kind="stable")]
        ends = np.maximum.accumulate(times[:, 1])
        disjoint = np.column_stack([np.maximum(times[:, 0], np.r_[0, ends[:-1]]), ends])
        return float(2 * self.measure_speech(disjoint).sum() - np.diff(disjoint).sum())

    def spread_words(self, words: list[Word]) -> list[Word]:
        """Divide the speech in the span of each run of untimed words among them, by text length."""
        result: list[Word] = []
        for (start, end, timed), group in groupby(words, key=lambda w: (w.start, w.end, w.timed)):
            run = list(group)
            if timed:
                result += run
                continue
            offsets = np.cumsum([0] + [len(word.text.strip()) + 1 for word in run])
            proportions = np.column_stack([offsets[:-1], offsets[1:]]) / offsets[-1]
            times = self.map_proportions(proportions, start, end)
            times[0, 0], times[-1, 1] = start, end
            result += set_word_times(run, times)
        return result

    def map_proportions(self, proportions: Floats, start: float, end: float) -> Floats:
        """Map spans [N, 2] from 0 to 1 onto the speech between `start` and `end`."""
        frames = self.get_frames(start, end)
        if len(frames) < len(proportions):
            return start + proportions * (end - start)
        indices = np.rint(proportions * len(frames)).astype(int)
        starts = frames.take(indices[:, 0], mode="clip")
        ends = np.maximum(frames.take(indices[:, 1] - 1, mode="clip") + 1, starts)
        return np.asarray(np.column_stack([starts, ends]) / FRAME_RATE).clip(start, end)


def remove_short_runs(mask: Bools, min_frames: int) -> Bools:
    result = np.zeros_like(mask)
    for start, end in find_runs(mask).tolist():
        result[start:end] = end - start >= min_frames
    return result


def compute_word_mask(times: Iterable[Span], num_frames: int) -> Bools:
    """[T] the frames that the spans touch."""
    has_word = np.zeros(num_frames, bool)
    for start, end in times:
        has_word[round(start * FRAME_RATE) : round(end * FRAME_RATE) + 1] = True
    return has_word


def find_wordless_speech(times: Iterable[Span], is_speech: Bools, min_frames: int) -> Bools:
    """[T] the intervals between words that have at least `min_frames` of speech."""
    is_wordless = ~compute_word_mask(times, len(is_speech))
    for start, end in find_runs(is_wordless).tolist():
        is_wordless[start:end] = is_speech[start:end].sum() >= min_frames
    return is_wordless


def get_word_times(words: Iterable[Word]) -> Floats:
    """[N, 2]."""
    return np.array([(word.start, word.end) for word in words], float).reshape(-1, 2)


def list_words(segments: Iterable[Segment]) -> list[Word]:
    return [word for segment in segments for word in segment.words]


def set_word_times(words: list[Word], times: Floats) -> list[Word]:
    spans = zip(words, times.round(3).tolist(), strict=True)
    return [Word(word.text, start, end, word.timed) for word, (start, end) in spans]


def set_segment_times(segments: list[Segment], times: Floats) -> list[Segment]:
    """With new times [N, 2] for all their words."""
    parts = np.split(times, np.cumsum([len(segment.words) for segment in segments])[:-1])
    return [
        segment._replace(words=set_word_times(segment.words, part))
        for segment, part in zip(segments, parts, strict=True)
    ]
