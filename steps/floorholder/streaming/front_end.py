"""Stages 1 and 3 for live audio, on a window that ends at the newest sample."""

from typing import NamedTuple

import numpy as np

from floorholder.common.arrays import SAMPLE_RATE, STRIDE, Floats, count_frames
from floorholder.config.settings import ChannelMode
from floorholder.counting.counter import count_speakers
from floorholder.counting.crf import Crf
from floorholder.datatypes.stage_outputs import Features
from floorholder.dsp.echo import compute_echo_strength
from floorholder.embedding.extractor import Excerpt
from floorholder.features.chunk_inference import (
    SILENCE_LOG_POSTERIORS,
    FeatureModels,
    detect_speech_steps,
)
from floorholder.features.extraction import compute_spectra, compute_voice_cepstra
from floorholder.segmentation.filter_bank import FILTER_SPAN, FILTER_STEP
from floorholder.segmentation.segmenter import PyannoteSegmenter, fill_empty_band
from floorholder.segmentation.windows import (
    FRAME_STEP,
    WINDOW_FRAMES,
    WINDOW_GRID_FRAMES,
    WINDOW_SAMPLES,
    sample_powerset_classes,
)
from floorholder.streaming.buffers import RollingBuffer
from floorholder.streaming.channels import mix_window
from floorholder.streaming.schedule import STEP_SAMPLES, Schedule

WINDOW_STEPS = WINDOW_SAMPLES // STEP_SAMPLES
VOTING_INTERVAL_STEPS = 64
"""Between the windows whose local speakers the clustering uses: 5 s, as offline."""
MAX_SKIP_UNCERTAINTY = 0.05
"""The mean over frames of 1 - max_n p(n speakers)."""
NETWORK_CONTEXT_STEPS = 10
"""Decided steps that the embedding network gets as left context."""
MIN_WINDOW_SAMPLES = 4 * SAMPLE_RATE
"""A stream's first windows are padded on the left to this, as the segmenter normalizes each."""
_SINGLE_WINDOW_STARTS = np.zeros(1, np.int64)


class Window(NamedTuple):
    """Up to 10 s. `features` are those of a recording that consists of this window."""

    start_frame: int
    due: slice
    """The window's frames that must be decided now. The rest after them is lookahead."""
    features: Features
    log_counts: Floats
    """[T, 5] the log posteriors of the number of simultaneous speakers."""
    samples: Floats
    power: Floats
    is_voting: bool


class SlidingSegmenter:
    """The segmenter on overlapping windows. Its sinc filters run once on each sample."""

    def __init__(self, segmenter: PyannoteSegmenter) -> None:
        self._segmenter = segmenter
        self._samples = RollingBuffer(WINDOW_SAMPLES)
        self._filtered = RollingBuffer(WINDOW_SAMPLES // FILTER_STEP, axis=-1)

    def append_samples(self, samples: Floats) -> None:
        self._samples.write_entries(self._samples.end, samples)
        unfiltered = self._samples.read_entries(self._filtered.end * FILTER_STEP)
        if len(unfiltered) >= FILTER_SPAN:
            filtered = self._segmenter.apply_filters(unfiltered)
            self._filtered.write_entries(self._filtered.end, filtered)

    def classify_window(self, start_sample: int) -> Floats:
        """Log posteriors [589, 7] from `start_sample` on, padded with the last row."""
        samples = self._samples.read_entries(start_sample)
        filtered = self._filtered.read_entries(start_sample // FILTER_STEP)
        padding_rows = max(MIN_WINDOW_SAMPLES - len(samples), 0) // FRAME_STEP
        if padding := padding_rows * FRAME_STEP:
            samples = np.pad(samples, (padding, 0))
            filtered = np.pad(filtered, [(0, 0)] * 2 + [(padding // FILTER_STEP, 0)])
        rows = self._segmenter.classify_windows([(samples, filtered)])[0, padding_rows:]
        return np.pad(rows, ((0, WINDOW_FRAMES - len(rows)), (0, 0)), "edge")


class FrontEnd:
    """Updates after every hop while the speaker count is uncertain, else after every second one."""

    def __init__(
        self, models: FeatureModels, counter: Crf, schedule: Schedule, channel_mode: ChannelMode
    ) -> None:
        assert isinstance(models.segmenter, PyannoteSegmenter)
        self._segmenter, self._network = SlidingSegmenter(models.segmenter), models.network
        self._counter, self._schedule, self._channel_mode = counter, schedule, channel_mode
        self._channel_samples = RollingBuffer(WINDOW_SAMPLES, axis=1)
        self._samples = RollingBuffer(WINDOW_SAMPLES)
        self._power = RollingBuffer(WINDOW_GRID_FRAMES)
        self._cepstra = RollingBuffer(WINDOW_GRID_FRAMES)
        self._embeddings = RollingBuffer(WINDOW_STEPS)
        self._class_log_posteriors = RollingBuffer(WINDOW_STEPS)
        self._decided_frames = 0
        self._skips_next_hop = False

    def append_hop(self, hop: Floats) -> Window | None:
        """The window, if an update is due. Only the last `hop` [C, n] is shorter than scheduled."""
        self._channel_samples.write_entries(self._channel_samples.end, hop)
        sample_count, is_last = self._channel_samples.end, hop.shape[1] < self._schedule.hop_samples
        if (self._skips_next_hop and not is_last) or not count_frames(sample_count):
            self._skips_next_hop = False
            return None
        interval = VOTING_INTERVAL_STEPS * STEP_SAMPLES
        is_voting = sample_count // interval > self._samples.end // interval
        start_step = max(-(-sample_count // STEP_SAMPLES) - WINDOW_STEPS, 0)
        start_frame = start_step * STRIDE
        features = self._compute_features(start_step, is_voting)
        log_counts = count_speakers(features, self._counter).log_posteriors
        lookahead_frames = 0 if is_last else self._select_lookahead(log_counts)
        due_start = self._decided_frames - start_frame
        due = slice(due_start, max(features.num_frames - lookahead_frames, due_start))
        self._decided_frames = start_frame + due.stop
        samples = self._samples.read_entries(start_step * STEP_SAMPLES)
        power = self._power.read_entries(start_frame)
        return Window(start_frame, due, features, log_counts, samples, power, is_voting)

    def _select_lookahead(self, log_counts: Floats) -> int:
        """Skip the next update if the frames that it would decide are certain enough now."""
        long, short = map(self._schedule.get_lookahead_frames, (1, 2))
        if short > 0 and len(log_counts) > long:
            uncertainty = 1 - np.exp(log_counts[-long:-short].max(axis=1)).mean()
            self._skips_next_hop = bool(uncertainty < MAX_SKIP_UNCERTAINTY)
        return short if self._skips_next_hop else long

    def _compute_features(self, start_step: int, is_voting: bool) -> Features:
        start_sample, new_sample = start_step * STEP_SAMPLES, self._samples.end
        undecided_step = self._decided_frames // STRIDE
        mix, levels = mix_window(
            self._channel_samples.read_entries(start_sample), self._channel_mode
        )
        self._samples.write_entries(new_sample, mix[new_sample - start_sample :])
        self._run_network(undecided_step)
        samples = self._samples.read_entries(start_sample)
        power = self._power.read_entries(start_step * STRIDE)
        class_log_posteriors = self._class_log_posteriors.read_entries(start_step)
        self._segmenter.append_samples(fill_empty_band(samples, power)[new_sample - start_sample :])

        is_speech = detect_speech_steps(class_log_posteriors, len(samples))
        if is_speech[0 if is_voting else undecided_step - start_step :].any():
            rows = self._segmenter.classify_window(start_sample)
        else:
            rows = np.tile(SILENCE_LOG_POSTERIORS, (WINDOW_FRAMES, 1))
        classes, _ = sample_powerset_classes(rows, _SINGLE_WINDOW_STARTS, len(class_log_posteriors))
        is_overlap = classes > 3
        is_overlap[: undecided_step - start_step] = False
        echo_strength = compute_echo_strength(samples, is_overlap)
        return Features(
            len(samples),
            mfcc=np.zeros((len(power), 0), np.float32),
            cepstra=self._cepstra.read_entries(start_step * STRIDE),
            segmenter=rows,
            embeddings=self._embeddings.read_entries(start_step),
            levels=levels,
            auxiliary_features=np.column_stack([class_log_posteriors, echo_strength]),
        )

    def _run_network(self, start_step: int) -> None:
        """Compute the steps from `start_step` on, some of them again with more right context."""
        context_steps = min(NETWORK_CONTEXT_STEPS, start_step)
        samples = self._samples.read_entries((start_step - context_steps) * STEP_SAMPLES)
        power, _ = compute_spectra(samples)
        embeddings, classes = self._network.compute_outputs(Excerpt(samples, power, tuple))
        power = power[context_steps * STRIDE :]
        self._power.write_entries(start_step * STRIDE, power)
        self._cepstra.write_entries(start_step * STRIDE, compute_voice_cepstra(power))
        self._embeddings.write_entries(start_step, embeddings[context_steps:])
        self._class_log_posteriors.write_entries(start_step, classes[context_steps:])
