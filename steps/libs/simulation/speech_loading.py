"""Each speaker's speech without pauses, for training the network and fitting the back end."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from floorholder.audio.reading import read_mono
from floorholder.common.arrays import SAMPLE_RATE, Floats
from floorholder.common.errors import InputError
from libs.kaldi.data_directory import (
    Segment,
    read_segments,
    read_table,
    read_wav_scp,
    resolve_entry_path,
)
from libs.simulation.mixing import trim_pauses
from libs.simulation.voices import find_voices

logger = logging.getLogger(__name__)

MIN_SECONDS, MAX_SECONDS = 1.5, 600
MIN_BACK_END_SECONDS = 8
"""A speaker with less speech cannot fill a simulated conversation."""

Partition = Literal["all", "network", "back end"]


def read_speech(
    directory: Path, use: str = "train", partition: Partition = "all"
) -> Iterator[Floats]:
    """Yield each speaker's float16 samples, at unit power.

    `directory` is a Kaldi data directory with utt2spk, or has one audio file per speaker and an
    optional speakers.tsv that is filtered by `use`. The `partition` "back end" has the speakers
    with MIN_BACK_END_SECONDS and crc32(name) % 4 == 0, and "network" has all others.
    """
    for name, speech in (
        _read_data_directory(directory)
        if (directory / "wav.scp").exists()
        else _read_speaker_files(directory, use)
    ):
        seconds = len(speech) / SAMPLE_RATE
        is_back_end = seconds >= MIN_BACK_END_SECONDS and zlib.crc32(name.encode()) % 4 == 0
        if seconds >= MIN_SECONDS and partition in (
            "all",
            "back end" if is_back_end else "network",
        ):
            yield speech[: MAX_SECONDS * SAMPLE_RATE].astype(np.float16)


def memory_map_speech(voices: Iterator[Floats], cache_path: Path) -> Sequence[Floats]:
    """Cache `voices` in `cache_path` and memory-map it. An existing cache is reused."""
    index_path = cache_path.with_suffix(".npy")
    if not index_path.exists():
        with cache_path.open("wb") as file:
            lengths = [file.write(voice.tobytes()) // voice.itemsize for voice in voices]
        if not lengths:
            raise InputError(f"no voice has {MIN_SECONDS} s of speech")
        np.save(index_path, np.cumsum(lengths))
    return np.split(np.asarray(np.memmap(cache_path, np.float16, "r")), np.load(index_path)[:-1])


def _read_speaker_files(directory: Path, use: str) -> Iterator[tuple[str, Floats]]:
    for voice in find_voices(directory, use if (directory / "speakers.tsv").exists() else None):
        yield voice.name, trim_pauses(read_mono(voice.path))


def _read_data_directory(directory: Path) -> Iterator[tuple[str, Floats]]:
    audio = read_wav_scp(directory)
    segments = {name: Segment(name, 0, np.inf) for name in audio}
    if (directory / "segments").exists():
        segments = read_segments(directory / "segments", audio)
    segments_by_speaker = defaultdict(list)
    for utterance, (speaker, location) in read_table(directory / "utt2spk").items():
        if utterance not in segments:
            raise InputError(f"{location}: there is no audio for {utterance}")
        segments_by_speaker[speaker].append(segments[utterance])
    for speaker, speaker_segments in segments_by_speaker.items():
        parts: list[Floats] = []
        # Shuffled, so that truncation at MAX_SECONDS does not favour a speaker's first sessions.
        recordings = np.random.default_rng(0).permutation(
            sorted({s.recording for s in speaker_segments})
        )
        for recording in recordings.tolist():
            if sum(map(len, parts)) >= MAX_SECONDS * SAMPLE_RATE:
                break
            if (entry := audio[recording]).value.endswith("|"):
                raise InputError(f"{entry.location}: this is a command; name the audio file itself")
            samples = read_mono(resolve_entry_path(entry, directory))
            for _, start, end in (s for s in speaker_segments if s.recording == recording):
                first, last = (int(min(t * SAMPLE_RATE, len(samples))) for t in (start, end))
                parts.append(trim_pauses(samples[first:last]))
        yield speaker, np.concatenate(parts)
