"""Undo the offsets that vary within a transcript. A variant is kept if its words fall on speech."""

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Bools, Floats, find_runs
from floorholder.datatypes.spans import Span
from floorholder.datatypes.words import Segment, Word
from floorholder.transcripts.voice_activity import (
    VoiceActivity,
    get_word_times,
    list_words,
    set_word_times,
)

MIN_RESTART_SECONDS = 4.0
"""The minimum step back in time at which a clock restarts."""
WHISPER_WINDOW_SECONDS = 30.0
SEGMENT_TOLERANCE = 0.3
"""Seconds by which words may lie outside their segment."""
_MIN_PART_WORDS, _MAX_SCORED_WORDS = 4, 200
_MAX_GAP_SECONDS = 60.0  # between two parts
_MAX_EMPTY_PERIODS = 20
_MIN_TURN_FRAMES = 20  # a shorter turn starts no paragraph


def shift_into_segments(segments: list[Segment], speech: VoiceActivity) -> Floats:
    """Word times [N, 2], moved into their segments' times where the two have different clocks.

    With VAD, whisper.cpp restores the removed silence for segments but not for tokens.
    """
    times = get_word_times(list_words(segments))
    if not any(map(_has_word_offset, segments)):
        return times
    shifted = get_word_times(list_words(_fit_words(segment, speech) for segment in segments))
    return shifted if speech.score_coverage(shifted) >= speech.score_coverage(times) else times


def _has_word_offset(segment: Segment) -> bool:
    if not segment.stated or not (timed := [word for word in segment.words if word.timed]):
        return False
    (start, end), first, last, slack = segment.stated, timed[0], timed[-1], SEGMENT_TOLERANCE
    is_early = first.start < start - slack and last.end < end - slack
    is_late = first.start > start + slack and last.end > end + slack
    # One stretched word or one outlier is no evidence of an offset.
    return (is_early and first.end < start + slack) or (is_late and last.start > end - slack)


def _fit_words(segment: Segment, speech: VoiceActivity) -> Segment:
    if not segment.stated or not (timed := [word for word in segment.words if word.timed]):
        return segment
    (start, end), first, last = segment.stated, timed[0].start, timed[-1].end
    if abs((last - first) - (end - start)) <= SEGMENT_TOLERANCE:
        return segment.shift_times(start - first) if _has_word_offset(segment) else segment
    if last <= first or not (_has_word_offset(segment) or last < end - 3 * SEGMENT_TOLERANCE):
        return segment
    proportions = ((get_word_times(segment.words) - first) / (last - first)).clip(0, 1)
    times = speech.map_proportions(proportions, start, end)
    return segment._replace(words=set_word_times(segment.words, times))


def remove_clock_restarts(times: Floats, speech: VoiceActivity) -> Floats:
    """Times [N, 2] of a recording that was recognized in parts, each with its own clock."""
    restarts = np.flatnonzero(np.diff(times[:, 0]) < -MIN_RESTART_SECONDS) + 1
    if not len(restarts):
        return times
    parts, latest = np.split(times, restarts), times[:, 0].max()
    periods = {float(np.ceil(latest / step + 1e-9) * step) for step in (1, 5, 30, 60, 300, 600)}
    # A part's last segment may run past its end.
    periods |= {period + step for period in periods for step in (-10, -5, 5) if period + step > 0}
    # Of periods with similar scores, Whisper's own or else a round one is the most likely.
    by_prior = sorted(periods, key=lambda p: (p % WHISPER_WINDOW_SECONDS > 0, p % 5 > 0, p))
    candidates = [_shift_by_periods(parts, period, speech) for period in by_prior]
    best, margin = times, 0.05 * np.diff(times).clip(max=1).sum()
    for candidate in (*candidates, _shift_sequentially(parts, speech)):
        if speech.score_coverage(candidate) > speech.score_coverage(best) + margin:
            best = candidate
    return best


def _shift_by_periods(parts: list[Floats], period: float, speech: VoiceActivity) -> Floats:
    """Put each part in the next period in which it meets speech: a silent period has no words."""
    shifted, index = [], 0
    for part in parts:
        later = range(index, index + _MAX_EMPTY_PERIODS)
        matches = (n for n in later if speech.score_coverage(part + n * period) > 0)
        index = next(matches, index) if len(part) >= _MIN_PART_WORDS else index
        shifted.append(part + index * period)
        index += 1
    return np.concatenate(shifted)


def _shift_sequentially(parts: list[Floats], speech: VoiceActivity) -> Floats:
    """For parts of any length: put each at the first best offset after the previous part."""
    shifted = parts[:1]
    for part in parts[1:]:
        offsets = shifted[-1].max() + np.arange(-1, _MAX_GAP_SECONDS, 0.1)
        spans = np.unique(part, axis=0)[:_MAX_SCORED_WORDS]
        seconds = speech.measure_speech((spans + offsets[:, None, None]).reshape(-1, 2))
        totals = seconds.reshape(len(offsets), -1).sum(axis=1)
        shifted.append(part + max(offsets[np.argmax(totals >= 0.99 * totals.max())], 0))
    return np.concatenate(shifted)


def restore_audio_gaps(times: Floats, gaps: list[Span], speech: VoiceActivity) -> Floats:
    """Times [N, 2] with the audio's `gaps` restored, if the recognizer skipped them.

    Whisper counts decoded samples, whereas a meeting service uses the container's timestamps.
    """
    if not gaps:
        return times
    starts, ends = np.array(gaps).T
    skipped = np.r_[0, np.cumsum(ends - starts)]
    splices = starts - skipped[:-1]
    first = np.searchsorted(splices, times[:, 0], "right")
    last = np.maximum(np.searchsorted(splices, times[:, 1], "left"), first)
    shifted: Floats = times + skipped[np.column_stack([first, last])]
    return shifted if speech.score_coverage(shifted) > speech.score_coverage(times) else times


def snap_to_turns(segments: list[Segment], activity: Bools) -> list[Segment]:
    """Move each paragraph's start to the nearest turn onset, and its end to its last speech.

    A start may have been truncated or rounded, so the onset is sought within 1 s of start + 0.4 s.
    An onset at a speaker change is preferred.
    """
    runs = [
        (start, index)
        for index, mask in enumerate(activity.T)
        for start, end in find_runs(mask)
        if end - start >= _MIN_TURN_FRAMES
    ]
    if not runs:
        return segments
    frames, speakers = np.array(sorted(runs)).T
    onsets, penalties = frames / FRAME_RATE, np.diff(speakers, prepend=-1) == 0
    starts = []
    for segment in segments:
        distances = abs(onsets - segment.start - 0.4)
        index = np.where(distances <= 1, distances + penalties, np.inf).argmin()
        starts.append(float(onsets[index]) if distances[index] <= 1 else segment.start)
    speech, snapped = VoiceActivity(activity), []
    limits = [*starts[1:], starts[-1] + segments[-1].end - segments[-1].start]
    for segment, start, limit in zip(segments, starts, limits, strict=True):
        frames = speech.get_frames(start, limit)
        end = float(frames[-1] + 1) / FRAME_RATE if len(frames) else max(start, limit)
        words = [Word(word.text, start, end, timed=False) for word in segment.words]
        snapped.append(segment._replace(words=words))
    return snapped
