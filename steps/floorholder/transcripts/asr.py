"""`--transcribe`: recognize the speech that was found, by channel and by speaker's language."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorholder.audio.mono_cache import MonoAudioCache
from floorholder.common.arrays import FRAME_RATE, FRAME_SHIFT, Bools, Floats, Ints
from floorholder.common.hashing import compute_digest
from floorholder.common.progress import ProgressIncrement
from floorholder.datatypes.diarization import Diarization
from floorholder.datatypes.words import Word
from floorholder.transcripts.asr_results import Entry, load_asr_result
from floorholder.transcripts.asr_sources import AsrSource, list_sources
from floorholder.transcripts.asr_windows import dilate_speech_mask, pack_windows, unpack_phrases
from floorholder.transcripts.languages import (
    convert_script,
    detect_speaker_languages,
    get_primary_subtag,
    normalize_language_tag,
)
from floorholder.transcripts.voice_activity import find_wordless_speech, remove_short_runs
from floorholder.transcripts.whisper import Whisper

logger = logging.getLogger(__name__)

MIN_NEW_SPEECH_FRAMES = FRAME_RATE // 2
"""A shorter run that an earlier result does not cover is only a turn boundary that moved."""
MIN_SKIPPED_FRAMES = 3 * FRAME_RATE
"""This much speech without a word is decoded again. After an overlap, Whisper may stop early."""


class _Stream(NamedTuple):
    """The speech of one source in one language."""

    source: AsrSource
    language: str
    is_pending: Bools


def transcribe_recording(
    diarization: Diarization,
    audio: MonoAudioCache,
    whisper: Whisper,
    language: str | None,
    cache_paths: Iterable[Path],
    threads: int,
    advance: ProgressIncrement,
) -> str:
    """The text of `<id>.words.json`. Speech that one of `cache_paths` covers is not decoded."""
    language = language and normalize_language_tag(language)
    suffix = f", vocabulary {compute_digest(whisper.terms)[:12]}" if whisper.terms else ""
    made_from, *aliases = (
        f"sound {diarization.fingerprint}, model {version}{suffix}"
        for version in (whisper.version, *whisper.stored_versions)
    )
    result = load_asr_result(made_from, aliases, language, cache_paths)
    activity = diarization.compute_activity()
    sources = list_sources(activity, audio.get_levels())
    pending_masks = [
        _find_pending(source.is_speech, result.compute_covered_mask(source.channel, len(activity)))
        for source in sources
    ]
    if not any(mask.any() for mask in pending_masks):
        advance(diarization.duration)
        result.language = result.language or language
        return result.text or result.store_text()

    if language or len(whisper.languages) == 1:
        languages = [language or whisper.languages[0]] * activity.shape[1]
    else:
        languages = _detect_languages(activity, sources, audio, whisper)
        if stored_tag := result.language:  # an earlier run may have chosen the script
            languages = [
                stored_tag if t == get_primary_subtag(stored_tag) else t for t in languages
            ]
        if len(set(languages)) > 1:
            pairs = zip(diarization.speakers, languages, strict=True)
            summary = ", ".join(f"{speaker.name} {tag}" for speaker, tag in pairs)
            logger.info("%s: detected the languages: %s", diarization.recording, summary)
    speech_frames = activity.sum(axis=0)
    main_language = max(languages, key=lambda t: speech_frames[np.array(languages) == t].sum())
    streams = [
        stream
        for source, is_pending in zip(sources, pending_masks, strict=True)
        for stream in _split_by_language(source, is_pending, activity, languages, main_language)
    ]
    seconds_per_frame = diarization.duration / sum(int(s.is_pending.sum()) for s in streams)
    result.segments += _transcribe_streams(
        streams, activity, audio, whisper, threads, lambda count: advance(count * seconds_per_frame)
    )
    result.language = result.language or main_language
    for source, is_pending in zip(sources, pending_masks, strict=True):
        result.add_covered_mask(source.channel, is_pending)
    return result.store_text()


def _find_pending(is_speech: Bools, is_covered: Bools) -> Bools:
    min_frames = MIN_NEW_SPEECH_FRAMES if is_covered.any() else 0
    is_new = remove_short_runs(is_speech & ~is_covered, min_frames)
    return dilate_speech_mask(is_new) & ~is_covered


def _detect_languages(
    activity: Bools, sources: Sequence[AsrSource], audio: MonoAudioCache, whisper: Whisper
) -> list[str]:
    channels = {int(speaker): source.channel for source in sources for speaker in source.speakers}
    is_single = activity.sum(axis=1) == 1
    masks = (mask & is_single if (mask & is_single).any() else mask for mask in activity.T)

    def classify_frames(speaker: int, frames: Ints, pad: bool) -> dict[str, float]:
        samples = audio.read_samples(frames, channels[speaker])
        return whisper.compute_language_probabilities(samples, pad)

    return detect_speaker_languages([np.flatnonzero(mask) for mask in masks], classify_frames)


def _split_by_language(
    source: AsrSource,
    is_pending: Bools,
    activity: Bools,
    languages: Sequence[str],
    main_language: str,
) -> Iterator[_Stream]:
    """In each stream, the frames that have only speakers of other languages are muted."""
    tags = np.array(languages)[source.speakers]
    for language in sorted(set(tags.tolist())) or [main_language]:
        speakers = source.speakers[tags == language]
        is_foreign = activity[:, source.speakers[tags != language]].any(axis=1)
        is_foreign &= ~activity[:, speakers].any(axis=1)
        is_speech, is_muted = source.is_speech & ~is_foreign, source.is_muted | is_foreign
        part = AsrSource(source.channel, speakers, is_speech, is_muted)
        yield _Stream(part, language, is_pending & dilate_speech_mask(is_speech))


def _transcribe_streams(
    streams: Sequence[_Stream],
    activity: Bools,
    audio: MonoAudioCache,
    whisper: Whisper,
    threads: int,
    count_frames: ProgressIncrement,
) -> list[Entry]:
    """Decode all windows in parallel, and then the speech that got no words."""

    def read_samples(source: AsrSource, frames: Ints) -> Floats:
        is_audible = np.repeat(~source.is_muted[frames], FRAME_SHIFT)
        return np.asarray(audio.read_samples(frames, source.channel) * is_audible)

    def transcribe_window(stream: _Stream, is_retry: bool, frames: Ints) -> list[Entry]:
        samples, language = read_samples(stream.source, frames), get_primary_subtag(stream.language)
        phrases = whisper.transcribe_phrases(samples, language, is_retry)
        count_frames(0 if is_retry else len(frames))
        return [_build_segment(phrase, stream) for phrase in unpack_phrases(phrases, frames)]

    def submit_windows(stream: _Stream, mask: Bools, is_retry: bool) -> Iterator[list[Entry]]:
        source = stream.source
        windows = pack_windows(mask, activity[:, source.speakers], partial(read_samples, source))
        return pool.map(partial(transcribe_window, stream, is_retry), windows)

    pool = ThreadPoolExecutor(threads)
    try:
        first_passes = [submit_windows(stream, stream.is_pending, False) for stream in streams]
        segments, retries = [], []
        for stream, results in zip(streams, first_passes, strict=True):
            segments += (stream_segments := list(chain.from_iterable(results)))
            times = [(w["start"], w["end"]) for entry in stream_segments for w in entry["words"]]
            is_speech = stream.source.is_speech & stream.is_pending
            is_skipped = find_wordless_speech(times, is_speech, MIN_SKIPPED_FRAMES)
            retries.append(submit_windows(stream, is_skipped & stream.is_pending, True))
        return segments + [entry for results in retries for entry in chain.from_iterable(results)]
    finally:
        pool.shutdown(cancel_futures=True)


def _build_segment(phrase: list[Word], stream: _Stream) -> Entry:
    phrase = convert_script(phrase, stream.language)
    return {
        "start": phrase[0].start,
        "end": phrase[-1].end,
        "text": "".join(word.text for word in phrase),
        "language": stream.language,
        **({"channel": stream.source.channel} if stream.source.channel else {}),
        "words": [{"word": word.text, "start": word.start, "end": word.end} for word in phrase],
    }
