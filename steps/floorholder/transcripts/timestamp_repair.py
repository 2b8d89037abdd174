"""Repair a transcript's times, between reading it and attributing its words.

`changes` counts the words that each repair changed, by the template of its message.
"""

from bisect import bisect_right
from collections import Counter
from itertools import groupby, pairwise
from statistics import median

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Bools, Floats
from floorholder.datatypes.spans import Span
from floorholder.datatypes.words import Segment, Word
from floorholder.transcripts import time_offsets
from floorholder.transcripts.clock_fitting import fit_clock
from floorholder.transcripts.deduplication import remove_duplicate_segments
from floorholder.transcripts.voice_activity import (
    VoiceActivity,
    get_word_times,
    list_words,
    set_segment_times,
)

MAX_STEP_SECONDS = 2.0
"""A larger step forward or back from one word to the next splits a segment into runs."""
MAX_WORD_SECONDS, MIN_WORD_SECONDS = 2.0, 0.1
MAX_OUTLIER_WORDS = 12
"""A run of at most so many words that is out of order within its segment is an outlier."""
MAX_SILENCE_IN_WORD = 0.5
"""Seconds. A word with more silence is trimmed to its speech."""
CLOCK_TOLERANCE, COARSE_CLOCK_TOLERANCE = 0.5, 1.2
"""Seconds. A fit that moves no word further is ignored. The second is for whole-second times."""


def align_clock(
    segments: list[Segment], activity: Bools, gaps: list[Span], changes: Counter[str]
) -> list[Segment]:
    """Put another program's transcript on the recording's clock. `activity` is [T, P]."""
    speech, is_coarse = VoiceActivity(activity), all(segment.is_coarse for segment in segments)
    times = time_offsets.shift_into_segments(segments, speech)
    segments = _apply_times(segments, times, "moved {} into their segments", changes)
    times = time_offsets.remove_clock_restarts(times, speech)
    segments = _apply_times(segments, times, "moved {} where the clock restarts", changes)
    times = time_offsets.restore_audio_gaps(times, gaps, speech)
    segments = _apply_times(segments, times, "moved {} past gaps in the audio", changes)
    tolerance = COARSE_CLOCK_TOLERANCE if is_coarse else CLOCK_TOLERANCE
    scale, offset = fit_clock(segments, activity, tolerance)
    message = f"moved {{}} to fit the speech: offset {offset:+.1f} s, scale {scale:.5g}"
    segments = _apply_times(segments, (scale * times + offset).clip(0), message, changes)
    return time_offsets.snap_to_turns(segments, activity) if is_coarse else segments


def repair_timestamps(
    segments: list[Segment], speech: VoiceActivity, changes: Counter[str]
) -> list[Segment]:
    """One channel's words in order, each with its own time."""
    word_count = len(list_words(segments))
    segments = remove_duplicate_segments(segments, speech)
    changes["removed {} that the recognizer repeated"] += word_count - len(list_words(segments))
    segments, outlier_count = _clear_outlier_timestamps(segments, speech)
    changes["estimated the time of {} with outlier times"] += outlier_count
    segments, moved_count = _sort_segments(segments)
    changes["put {} in order of time"] += moved_count
    segments = [segment._replace(words=speech.spread_words(segment.words)) for segment in segments]
    times = _trim_words(list_words(segments), speech)
    return _apply_times(segments, times, "shortened {} stretched over silence", changes)


def format_changes(changes: Counter[str]) -> str:
    return "; ".join(text.format(f"{n} word{'s' * (n > 1)}") for text, n in changes.items() if n)


def _apply_times(
    segments: list[Segment], times: Floats, message: str, changes: Counter[str]
) -> list[Segment]:
    count = int((abs(times - get_word_times(list_words(segments))) > 0.01).any(axis=1).sum())
    changes[message] += count
    return set_segment_times(segments, times) if count else segments


def _clear_outlier_timestamps(
    segments: list[Segment], speech: VoiceActivity
) -> tuple[list[Segment], int]:
    """Words whose times contradict their neighbors' become untimed, and keep their position."""
    runs = [(index, run) for index, s in enumerate(segments) for run in _split_runs(s.words)]
    flags = iter(_find_longest_ascent([word.start for _, run in runs for word in run]))
    inlier_flags = [2 * sum(next(flags) for _ in run) > len(run) for _, run in runs]
    is_covered = np.zeros(round(speech.duration * FRAME_RATE) + 1, bool)
    for _, run in (run for run, is_inlier in zip(runs, inlier_flags, strict=True) if is_inlier):
        is_covered[round(run[0].start * FRAME_RATE) : round(run[-1].end * FRAME_RATE)] = True

    def measure_uncovered(start: float, end: float) -> float:
        return float((~is_covered[speech.get_frames(start, end)]).sum() / FRAME_RATE)

    words: list[list[Word]] = [[] for _ in segments]
    outlier_count = 0
    for is_inlier, group in groupby(range(len(runs)), key=inlier_flags.__getitem__):
        members = list(group)
        previous = runs[members[0] - 1][1][-1] if members[0] else Word("", 0, 0)
        following = members[-1] + 1
        end = runs[following][1][0].start if following < len(runs) else speech.duration
        start = min(previous.end, end)
        for index, run in (runs[member] for member in members):
            first, seconds = run[0].start, max(run[-1].end - run[0].start, 0.2 * len(run))
            is_near = previous.start - MAX_STEP_SECONDS <= first <= end + MAX_STEP_SECONDS
            if not (is_inlier or is_near):
                is_part = len(run) <= MAX_OUTLIER_WORDS and len(run) < len(segments[index].words)
                # If its own time has speech that no other word covers, only the order is wrong.
                at_own_time = measure_uncovered(first, first + seconds)
                if is_part or at_own_time < seconds / 2 <= measure_uncovered(start, end):
                    run = [Word(word.text, start, end, False) for word in run]
                    outlier_count += len(run)
            words[index] += run
    return [s._replace(words=w) for s, w in zip(segments, words, strict=True)], outlier_count


def _split_runs(words: list[Word]) -> list[list[Word]]:
    runs = [words[:1]]
    for previous, word in pairwise(words):
        if not previous.start - MAX_STEP_SECONDS <= word.start <= previous.end + MAX_STEP_SECONDS:
            runs.append([])
        runs[-1].append(word)
    return runs


def _find_longest_ascent(times: list[float]) -> list[bool]:
    """Flag the members of the longest non-decreasing subsequence."""
    tails: list[int] = []
    predecessors: list[int | None] = []
    for index, time in enumerate(times):
        length = bisect_right(tails, time, key=times.__getitem__)
        predecessors.append(tails[length - 1] if length else None)
        tails[length : length + 1] = [index]
    flags = [False] * len(times)
    member: int | None = tails[-1]
    while member is not None:
        flags[member], member = True, predecessors[member]
    return flags


def _sort_segments(segments: list[Segment]) -> tuple[list[Segment], int]:
    """Sort only if some segment starts well before its predecessor. Count the moved words."""
    parts = [s._replace(words=run) for s in segments for run in _split_runs(s.words)]
    starts = [median(word.start for word in part.words[:3]) for part in parts]
    if all(start > previous - MAX_STEP_SECONDS / 4 for previous, start in pairwise(starts)):
        return segments, 0
    flags = _find_longest_ascent(starts)
    moved_count = sum(
        len(part.words) for part, stays in zip(parts, flags, strict=True) if not stays
    )
    order = sorted(range(len(parts)), key=starts.__getitem__)
    return [parts[index] for index in order], moved_count


def _trim_words(words: list[Word], speech: VoiceActivity) -> Floats:
    """Times [N, 2]. Whisper includes a pause in the next word, or in a sentence's last word."""
    times = get_word_times(words)
    previous_ends = np.r_[0, times[:-1, 1]]
    overlaps = (np.diff(times)[:, 0] > MAX_WORD_SECONDS) & (previous_ends < times[:, 1])
    overlaps &= np.array([word.timed for word in words]) & (times[:, 0] < previous_ends)
    times[overlaps, 0] = previous_ends[overlaps]
    seconds = speech.measure_speech(times)
    has_silence = (np.diff(times)[:, 0] - seconds > MAX_SILENCE_IN_WORD) & (seconds > 0)
    for index in np.flatnonzero(has_silence):
        frames = speech.get_frames(*times[index])
        runs = np.split(frames, np.flatnonzero(np.diff(frames) > FRAME_RATE // 5) + 1)
        runs = [run for run in runs if len(run) >= MIN_WORD_SECONDS * FRAME_RATE] or runs
        if not words[index].ends_clause:
            run = runs[-1]
        elif index and not words[index - 1].ends_sentence:
            run = runs[0]
        else:
            run = max(runs, key=len)
        times[index] = run[0] / FRAME_RATE, (run[-1] + 1) / FRAME_RATE
    return times
