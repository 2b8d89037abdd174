"""`--format wav`: each speaker's speech, and the anonymized recording. Mono, 16 kHz, 16 bits."""

import re
import wave
import weakref
from collections import deque
from functools import partial
from itertools import count
from typing import IO

import numpy as np

from floorholder.audio.mono_cache import MonoAudioCache
from floorholder.audio.recording import Recording
from floorholder.common.arrays import FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, Bools, find_runs
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.datatypes.diarization import Diarization
from floorholder.datatypes.spans import get_covering_frames
from floorholder.formats.text import sanitize_field
from floorholder.storage.manifest import Content
from floorholder.turns import Turn, compute_frame_mask

ANONYMIZED_SUFFIX = "anonymized.wav"
MAX_NAME_LENGTH = 40
_BLOCK_FRAMES = 60 * FRAME_RATE
_FADE_IN = np.linspace(0, 1, FRAME_SHIFT // 2, dtype=np.float32)
"""5 ms at each cut, which would otherwise click."""


def prepare_wav_exports(
    diarization: Diarization, turns: list[Turn], settings: Settings
) -> dict[str, Content]:
    """Decode the audio again, and return the content of each file by the end of its name."""
    path, anonymization = diarization.audio_path, diarization.anonymization
    if not (path and path.is_file()):
        cause = f"{path} is not a file" if path else "the audio came from a stream or from memory"
        raise InputError(f"--format wav reads the audio file again, but {cause}")
    if anonymization and turns and not diarization.has_transcript:
        raise InputError(
            "--format wav with --anonymize needs --transcript or --transcribe, to find the words "
            "to silence"
        )
    recording = Recording.from_file(path, settings.audio_track)
    audio = MonoAudioCache(recording, settings.channels)
    is_audible = np.ones(round(diarization.duration * FRAME_RATE), bool)
    weakref.finalize(is_audible, audio.close)  # when the last of the returned functions goes
    deque(audio.recording, maxlen=0)
    if diarization.fingerprint not in ("", audio.recording.fingerprint):
        raise InputError(f"{path}: has changed since it was diarized")
    for start, end in anonymization.silenced_spans if anonymization else ():
        is_audible[get_covering_frames(start, end, len(is_audible))] = False
    masks = {ANONYMIZED_SUFFIX: np.ones_like(is_audible)} if anonymization else {}
    for name in diarization.speaker_names:
        stem = re.sub(r'[\x00-\x1f/\\:*?"<>|.]', "_", sanitize_field(name))[:MAX_NAME_LENGTH]
        used = {ANONYMIZED_SUFFIX, *map(str.casefold, masks)}  # file systems may ignore case
        suffixes = (f"{stem}.wav" if n == 1 else f"{stem}-{n}.wav" for n in count(1))
        suffix = next(suffix for suffix in suffixes if suffix.casefold() not in used)
        speaker_turns = (turn for turn in turns if turn.speaker == name)
        masks[suffix] = compute_frame_mask(speaker_turns, len(is_audible))
    return {key: partial(_write_wav, audio, mask, is_audible) for key, mask in masks.items()}


def _write_wav(audio: MonoAudioCache, mask: Bools, is_audible: Bools, file: IO[bytes]) -> None:
    """The frames of `mask` [T], end to end, with zeros where `is_audible` [T] is false."""
    with wave.open(file, "wb") as output:
        output.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for start, end in find_runs(mask).tolist():
            for first in range(start, end, _BLOCK_FRAMES):
                frames = np.arange(first, min(first + _BLOCK_FRAMES, end))
                samples = audio.read_samples(frames) * is_audible[frames].repeat(FRAME_SHIFT)
                if first == start:
                    samples[: len(_FADE_IN)] *= _FADE_IN
                if frames[-1] == end - 1:
                    samples[-len(_FADE_IN) :] *= _FADE_IN[::-1]
                output.writeframesraw(np.rint(samples.clip(-1, 1) * 32767).astype(np.int16).data)
