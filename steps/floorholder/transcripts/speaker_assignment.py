"""From a transcript's segments to a diarization with words: repair, attribution and warnings."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from floorholder.common.arrays import FRAME_RATE, Bools, find_runs
from floorholder.common.errors import format_truncated_list
from floorholder.datatypes.diarization import Diarization
from floorholder.datatypes.spans import make_turns_exclusive
from floorholder.datatypes.words import UNKNOWN, Segment, Word
from floorholder.naming.labels import rename_speakers
from floorholder.transcripts.asr_windows import dilate_speech_mask
from floorholder.transcripts.attribution import attribute_words
from floorholder.transcripts.channels import (
    find_channel_speakers,
    group_by_channel,
    remove_channel_copies,
)
from floorholder.transcripts.clock_fitting import is_misaligned
from floorholder.transcripts.speaker_labels import apply_transcript_labels, match_labels
from floorholder.transcripts.timestamp_repair import align_clock, format_changes, repair_timestamps
from floorholder.transcripts.voice_activity import VoiceActivity, find_wordless_speech, list_words

logger = logging.getLogger(__name__)

MAX_OVERRUN_SECONDS = 30.0
"""Past the end of the audio. Whisper pads its last window to this length."""
MIN_WORDLESS_FRAMES = 2 * FRAME_RATE
"""This much speech for which `--transcribe` has no word is reported."""


def attribute_transcript(
    diarization: Diarization, segments: list[Segment], source: str, exclusive: bool = False
) -> Diarization:
    """With a speaker on each word, and with the names that the transcript gives to speakers."""
    activity = diarization.compute_activity()
    if diarization.asr_cache_text:
        segments = _select_words_on_speech(segments, activity)
    if segments:
        diarization, segments = _assign_speakers(diarization, activity, segments, source, exclusive)
    if diarization.asr_cache_text:
        _report_wordless_speech(diarization.recording, segments, activity)
    _report_distant_words(diarization, segments, source)
    return replace(diarization, segments=segments)


def _select_words_on_speech(segments: list[Segment], activity: Bools) -> list[Segment]:
    """The cached words that a fresh run could give. An earlier run may have had more speech."""
    is_decoded = dilate_speech_mask(activity.any(axis=1))

    def is_selected(word: Word) -> bool:
        first = round(word.start * FRAME_RATE)
        last = max(round(word.end * FRAME_RATE) - 1, first)
        at_start, at_middle, at_end = is_decoded.take(
            [first, (first + last) // 2, last], mode="clip"
        )
        return bool(at_middle or (at_start and at_end))

    selected = (s._replace(words=list(filter(is_selected, s.words))) for s in segments)
    return [segment for segment in selected if segment.words] if len(activity) else []


def _assign_speakers(
    diarization: Diarization, activity: Bools, segments: list[Segment], source: str, exclusive: bool
) -> tuple[Diarization, list[Segment]]:
    changes: Counter[str] = Counter()
    if not diarization.asr_cache_text:
        word_count = len(list_words(segments))
        segments = [s for group in remove_channel_copies(group_by_channel(segments)) for s in group]
        changes["removed {} of a duplicate channel"] = word_count - len(list_words(segments))
        segments = align_clock(segments, activity, diarization.gaps, changes)
        if is_misaligned(segments, activity):
            logger.warning(
                "%s: its times do not fit the speaker changes of %s at any one offset and scale, "
                "so words may have the wrong speaker; is it from an edited or different recording?",
                source,
                diarization.recording,
            )
    speech = VoiceActivity(activity)
    channels = [repair_timestamps(group, speech, changes) for group in group_by_channel(segments)]
    channel_speakers = find_channel_speakers(channels, activity)
    if summary := format_changes(changes):
        # Repairs to the output of `--transcribe` are routine.
        level = logging.DEBUG if diarization.asr_cache_text else logging.WARNING
        logger.log(level, "%s: %s", source, summary)

    labels = match_labels([segment for channel in channels for segment in channel], activity)
    names = apply_transcript_labels([speaker.name for speaker in diarization.speakers], labels)
    diarization = rename_speakers(diarization, names)
    if exclusive:
        turns = make_turns_exclusive(diarization.turns)
        activity = replace(diarization, turns=turns).compute_activity()
    segments = []
    for channel, speakers in zip(channels, channel_speakers, strict=True):
        candidates = _restrict_activity(activity, speakers)
        segments += attribute_words(channel, names, candidates, diarization.posteriors, labels)
    if len(channels) > 1:
        segments.sort(key=lambda segment: segment.start)
    return diarization, segments


def _restrict_activity(activity: Bools, speakers: np.ndarray) -> Bools:
    """Only `speakers` can be active. Where only others are, any of `speakers` may be."""
    restricted = np.zeros_like(activity)
    is_others = activity.any(axis=1) & ~activity[:, speakers].any(axis=1)
    restricted[:, speakers] = activity[:, speakers] | is_others[:, None]
    return restricted


def _report_wordless_speech(recording: str, segments: list[Segment], activity: Bools) -> None:
    is_speech, times = activity.any(axis=1), (word[1:3] for word in list_words(segments))
    spans = []
    for start, end in find_runs(find_wordless_speech(times, is_speech, MIN_WORDLESS_FRAMES)):
        seconds = (start + np.flatnonzero(is_speech[start:end])) / FRAME_RATE
        spans.append(f"{seconds[0]:.1f}-{seconds[-1]:.1f} s")
    if spans:
        message = "%s: no words were recognized in the speech at %s"
        logger.warning(message, recording, format_truncated_list(spans, 20))


def _report_distant_words(diarization: Diarization, segments: list[Segment], source: str) -> None:
    recording, duration = diarization.recording, diarization.duration
    last_start = max((segment.words[-1].start for segment in segments), default=0)
    if last_start > duration + MAX_OVERRUN_SECONDS:
        message = "%s: words go on to %.0f s, but %s lasts %.0f s; is this its transcript?"
        logger.warning(message, source, last_start, recording, duration)
    distant = [segment for segment in segments if segment.confidence is None]
    if distant and not diarization.turns:
        message = "%s: no speech was found in %s, so its words have no speaker"
        logger.warning(message, source, recording)
    elif distant:
        message = "%s: words far from any speech have the speaker %s: %d, first at %.1f s"
        logger.warning(message, source, UNKNOWN, len(list_words(distant)), distant[0].start)
