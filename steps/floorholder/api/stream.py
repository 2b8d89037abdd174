"""`floorholder.Stream`: diarization of audio that is still arriving."""

import weakref
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from floorholder.api.audio_inputs import validate_recording_id
from floorholder.api.result import Result
from floorholder.audio.reading import INTEGER_FORMATS
from floorholder.audio.resampling import check_shape
from floorholder.common.arrays import Floats
from floorholder.common.errors import InputError
from floorholder.common.scheduler import limit_blas_threads
from floorholder.config.parsing import settings_from_keywords
from floorholder.counting.forward_backward import start_numba
from floorholder.models.loading import load_models
from floorholder.naming.labels import rename_speakers
from floorholder.pipeline.batch import diarize_batch
from floorholder.streaming.decoder import OnlineDecoder
from floorholder.streaming.front_end import FrontEnd
from floorholder.streaming.hops import HopSplitter
from floorholder.streaming.schedule import DEFAULT_LATENCY, Schedule
from floorholder.streaming.spool import StreamSpool
from floorholder.transcripts.providers import TranscriptProvider
from floorholder.turns import Turn

OFFLINE_OPTIONS = ("reco2num_spk", "speech", "corrections", "link", "anonymize")
"""The live output could not honor these."""


class Stream:
    """Online diarization of one recording. Use it from one thread at a time.

    latency: the most seconds of audio that are pushed after a moment before it is decided.
    channel_count: by default, the shorter axis of the first block.
    keep_audio: whether to write the audio to a temporary file, which `get_result` needs.
    recording: the id in `get_result`.
    options: those of `floorholder.diarize`, such as `voices=` or `max_speakers=`.
    """

    def __init__(
        self,
        sample_rate: int,
        latency: float = DEFAULT_LATENCY,
        *,
        channel_count: int | None = None,
        keep_audio: bool = True,
        recording: str = "audio",
        **options: Any,
    ) -> None:
        for name, value in ("sample_rate", sample_rate), ("channel_count", channel_count or 1):
            if not isinstance(value, Real) or value % 1:  # audio APIs give rates as floats
                raise InputError(f"{name} must be an integer, not {value!r}")
        check_shape(1 if channel_count is None else channel_count, sample_rate, "stream")
        self._sample_rate, self._channel_count = (
            int(sample_rate),
            channel_count and int(channel_count),
        )
        self._schedule = Schedule.from_latency(latency)
        self._recording = validate_recording_id(recording)
        self._settings = settings = settings_from_keywords(options)
        if not settings.is_neural:
            raise InputError("a stream needs the networks, and the papers' system has none")
        if name := next((name for name in OFFLINE_OPTIONS if getattr(settings, name)), ""):
            raise InputError(f"the option {name} is not supported in a stream; use diarize")
        if keep_audio:  # an invalid transcript option must fail now, not hours later
            TranscriptProvider({self._recording: None}, settings).check_inputs()
        self._models = load_models(settings)
        start_numba()
        assert self._models.features
        self._front_end = FrontEnd(
            self._models.features, self._models.counter, self._schedule, settings.channels
        )
        self._decoder = OnlineDecoder(settings, self._models)
        self._splitter: HopSplitter | None = None
        self._is_planar = self._has_ended = False
        self._spool = StreamSpool() if keep_audio else None
        if self._spool:
            weakref.finalize(self, self._spool.close)

    def push(self, samples: ArrayLike) -> list[Turn]:
        """Append samples [n], [n, channels] or [channels, n]; return the newly decided pieces.

        Floats have a full scale of 1, and integers that of their type.
        """
        if self._has_ended:
            raise InputError("push was called after flush or close; create a new Stream")
        block = _convert_to_floats(samples)
        if not block.size:
            return []
        block = self._interleave_block(block)
        if self._splitter is None:
            hop_samples = self._schedule.hop_samples
            self._splitter = HopSplitter(self._sample_rate, block.shape[1], hop_samples)
        return self._decode_hops(self._splitter.split_block(block))

    def flush(self) -> list[Turn]:
        """End the stream, and return the remaining pieces."""
        splitter, self._splitter, self._has_ended = self._splitter, None, True
        return self._decode_hops(splitter.flush()) if splitter else []

    def get_result(self) -> Result:
        """The offline diarization of the audio, under the live labels.

        Before `flush`, it covers the audio up to the last complete hop.
        """
        if self._spool is None:
            raise InputError("get_result needs keep_audio=True, and a stream that is not closed")
        recordings = {self._recording: self._spool.open_recording()}
        [(_, outcome)] = diarize_batch(recordings, self._settings, self._models)
        if isinstance(outcome, InputError):
            raise outcome
        names = self._decoder.tracker.labels.map_offline_speakers(outcome, self._spool.read_turns())
        return Result.from_diarization(rename_speakers(outcome, names))

    def close(self) -> None:
        """Delete the temporary files now, rather than when the stream is garbage-collected."""
        if self._spool:
            self._spool.close()
        self._spool, self._splitter, self._has_ended = None, None, True

    def _interleave_block(self, block: Floats) -> Floats:
        """[n, C]. A square block has the layout of the one before it."""
        block = block.reshape(len(block), -1)
        channel_count = self._channel_count or min(block.shape)
        check_shape(channel_count, self._sample_rate, "samples")
        if channel_count not in block.shape:
            raise InputError(
                f"samples: has the shape {block.shape}, but channel_count is {channel_count}"
            )
        if block.shape[0] != block.shape[1]:
            self._is_planar = block.shape[0] == channel_count
        self._channel_count = channel_count
        return block.T if self._is_planar else block

    def _decode_hops(self, hops: Iterable[Floats]) -> list[Turn]:
        turns = []
        for hop in hops:
            with limit_blas_threads():
                window = self._front_end.append_hop(hop)
                pieces = self._decoder.decode_window(window) if window else []
            if self._spool:
                self._spool.append_hop(hop, pieces)
            turns += pieces
        return turns


def _convert_to_floats(samples: ArrayLike) -> Floats:
    try:
        array = np.asarray(samples)
    except ValueError:
        raise InputError("samples: expected one array, whose channels are equally long") from None
    if array.ndim not in (1, 2) or not (array.dtype.kind == "f" or array.dtype in INTEGER_FORMATS):
        raise InputError(
            "samples: expected an array of floats, int16, int32 or uint8 in one or two dimensions, "
            f"such as np.frombuffer(data, np.int16), not {array.dtype} of shape {array.shape}"
        )
    if array.dtype.kind == "f":
        return array.astype(np.float32, copy=False)
    limits = np.iinfo(array.dtype)
    half_range = (limits.max - limits.min + 1) // 2
    return (array.astype(np.float32) - (limits.min + half_range)) / half_range
