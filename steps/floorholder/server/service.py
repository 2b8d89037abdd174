"""The work behind a request. These functions block, and run in worker threads."""

import io
import logging
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from floorholder.api.stream import Stream
from floorholder.audio.discovery import make_recording_id
from floorholder.audio.recording import Recording
from floorholder.common.arrays import SAMPLE_RATE, Floats
from floorholder.common.errors import InputError, LimitExceededError, ModelUnavailableError
from floorholder.config.parsing import COUNTS, settings_from_keywords
from floorholder.config.settings import Settings
from floorholder.counting.forward_backward import start_numba
from floorholder.datatypes.diarization import Diarization
from floorholder.datatypes.spans import Span
from floorholder.formats.text import write_text
from floorholder.models.loading import load_models
from floorholder.pipeline.batch import diarize_batch
from floorholder.pipeline.enrollment import enroll_speaker
from floorholder.server.forms import StreamQuery, UploadForm
from floorholder.server.limits import MAX_REFERENCE_SECONDS, Limits
from floorholder.transcripts.asr_results import disable_memory_cache
from floorholder.transcripts.whisper import Whisper

logger = logging.getLogger(__name__)

DEFAULT_RECORDING_ID = "audio"


class Service:
    def __init__(self, settings: Settings, limits: Limits) -> None:
        self.settings, self.limits = settings, limits
        self._loading_lock, self._is_loaded = threading.Lock(), False
        disable_memory_cache()  # no words may outlive their request

    def load_models(self) -> None:
        """Fill the process's model caches. After a failure, the next request tries again."""
        with self._loading_lock:
            if self._is_loaded:
                return
            try:
                load_models(self.settings)
                if self.settings.transcribe:
                    Whisper(self.settings.transcribe).load_weights()
            except InputError as error:
                logger.error("%s", error)
                message = "a model cannot be loaded; see the server's log"
                raise ModelUnavailableError(message) from None
            start_numba()
            self._is_loaded = True

    def make_settings(self, overrides: Mapping[str, Any]) -> Settings:
        """The server's settings with a request's. Any speaker count replaces all three."""
        cleared = dict.fromkeys(COUNTS) if overrides.keys() & COUNTS else {}
        return settings_from_keywords(asdict(self.settings) | cleared | dict(overrides))

    def open_stream(self, query: StreamQuery) -> Stream:
        self.load_models()
        options = asdict(self.make_settings(query.get_overrides()))
        return Stream(
            query.sample_rate,
            query.latency,
            channel_count=query.channel_count,
            keep_audio=False,
            **options,
        )

    @contextmanager
    def diarize_upload(
        self, form: UploadForm, with_words: bool, is_cancelled: threading.Event
    ) -> Iterator[Diarization]:
        """The request's temporary files exist until the context ends.

        Once `is_cancelled` is set, it raises at the next block of audio or ASR window.
        """
        if with_words and not self.settings.transcribe:
            raise ModelUnavailableError("the server has no ASR model; start it with --transcribe")
        self.load_models()
        settings = self.make_settings(form.get_overrides())
        name = _get_recording_id(form.file.filename or "")
        with tempfile.TemporaryDirectory() as directory:
            if "wav" in settings.format:  # this export decodes the file again, by its path
                with (path := Path(directory, "upload")).open("wb") as file:
                    shutil.copyfileobj(form.file.file, file)
                recording = Recording.from_file(path, settings.audio_track)
            else:
                recording = Recording.from_stream(form.file.file, name, settings.audio_track)
            recording = _limit_recording(recording, self.limits.max_duration, is_cancelled)
            if with_words and (terms := [*form.keywords, *form.prompt.splitlines()]):
                write_text(vocabulary := Path(directory, "prompt"), "\n".join(terms))
                settings = replace(settings, vocabulary=vocabulary)
            if form.known_speaker_names or form.known_speaker_references:
                voices = Path(directory, "voices")
                _enroll_known_speakers(form, voices, settings, is_cancelled)
                settings = replace(settings, voices=voices)
            [(_, outcome)] = diarize_batch(
                {name: recording},
                settings,
                load_models(settings),
                progress=lambda *_: _check_cancellation(is_cancelled),
            )
            if isinstance(outcome, InputError):
                raise outcome
            if outcome.transcript_error:
                raise ModelUnavailableError(outcome.transcript_error)
            yield outcome


def _get_recording_id(filename: str) -> str:
    """`make_recording_id` would resolve . and .. to the names of the server's directories."""
    name = Path(filename).name
    return make_recording_id(name) if name.strip(".") else DEFAULT_RECORDING_ID


def _enroll_known_speakers(
    form: UploadForm, directory: Path, settings: Settings, is_cancelled: threading.Event
) -> None:
    names, clips = form.known_speaker_names, form.known_speaker_references
    if len(names) != len(clips):
        raise InputError(
            f"known_speaker_names has {len(names)} items, but known_speaker_references {len(clips)}"
        )
    models = load_models(settings)
    for index, (name, clip) in enumerate(zip(names, clips, strict=True)):
        clip_id = f"known_speaker_references[{index}]"
        recording = Recording.from_stream(io.BytesIO(clip), clip_id)
        recording = _limit_recording(recording, MAX_REFERENCE_SECONDS, is_cancelled)
        enroll_speaker(name, {clip_id: recording}, directory, settings, models)


def _check_cancellation(is_cancelled: threading.Event) -> None:
    if is_cancelled.is_set():
        raise CancelledError


def _limit_recording(
    recording: Recording, max_seconds: int, is_cancelled: threading.Event
) -> Recording:
    """Check the duration in the header at once, and the decoded duration as it grows."""

    def check_duration(seconds: float) -> None:
        if seconds > max_seconds:
            raise LimitExceededError(f"the audio is longer than the limit of {max_seconds} seconds")

    def read_blocks(gaps: list[Span]) -> Iterator[Floats]:
        sample_count = 0
        for block in recording.read(gaps):
            _check_cancellation(is_cancelled)
            sample_count += block.shape[1]
            check_duration(sample_count / SAMPLE_RATE)
            yield block

    check_duration(recording.seconds or 0)
    return replace(recording, read=read_blocks)
