"""Stage 4 for live audio: fixed-lag smoothing in the factorial HMM."""

from typing import NamedTuple

import numpy as np

from floorholder.common.arrays import FRAME_RATE, STRIDE, Floats
from floorholder.config.settings import Settings
from floorholder.constraints.recording_constraints import Constraints
from floorholder.counting.posterior_fusion import detect_voice
from floorholder.datatypes.stage_outputs import Speakers
from floorholder.hmm.em import run_em
from floorholder.hmm.evidence import (
    Evidence,
    LocalSpeakerEvidence,
    WeightedEmissions,
    compute_speaker_filters,
    compute_talk_time_prior,
)
from floorholder.hmm.factorial import decode_activity
from floorholder.hmm.neural import CHANNEL_WEIGHT, INITIAL_SELF_LOOP, compute_count_bias
from floorholder.hmm.postprocessing import build_final_turns
from floorholder.models.loading import Models
from floorholder.segmentation.windows import Windows
from floorholder.streaming.front_end import Window
from floorholder.streaming.speaker_tracker import SpeakerModels, SpeakerTracker
from floorholder.turns import Turn, get_frame_slice

EMBEDDING_SCALE, LOCAL_SPEAKER_SCALE = 1.6, 2.5
"""Factors on the back end's evidence weights. A window has no GMM evidence, and is too short for
`estimate_llr_scale`."""
OVERLAP_BIAS = 1.2
"""Added to the log emissions of two or more speakers. A window's end underestimates overlap."""
EM_ROUNDS = 2
"""The first finds the speakers by their embeddings. The second adds the local speakers."""


class FixedEvidence(NamedTuple):
    """Scores [T / 8, P] of speaker models that were estimated before this window."""

    step_scores: Floats

    def add_scores(self, totals: Floats, weight: float, posteriors: Floats) -> None:
        totals += weight * self.step_scores.repeat(STRIDE, axis=0)[: len(totals)]


class OnlineDecoder:
    """Runs forward-backward over each window, and outputs only the frames that are due."""

    def __init__(self, settings: Settings, models: Models) -> None:
        self._parameters = models.decoder
        fitted_pause = models.decoder.back_end.min_pause
        self._min_pause = fitted_pause if settings.min_pause is None else settings.min_pause
        self.tracker = SpeakerTracker(settings, models)
        self._step_weight_sum = self._norm_sum = 1e-9

    def decode_window(self, window: Window) -> list[Turn]:
        """The pieces of turns in `window.due`, in the stream's time base."""
        features, log_counts = window.features, window.log_counts
        offset, due = window.start_frame, window.due
        windows = Windows(features.segmenter, features.num_samples)
        speech, is_voiced = detect_voice(
            windows.compute_count_posteriors(), features.auxiliary_features
        )
        single_speaker = np.minimum(np.exp(log_counts[:, 1]), speech)
        step_weights = single_speaker[due][STRIDE // 2 :: STRIDE]
        embeddings = features.embeddings[due.start // STRIDE :][: len(step_weights)]
        self._step_weight_sum += float(step_weights.sum())
        self._norm_sum += float(step_weights @ np.linalg.norm(embeddings, axis=1))

        is_speech = log_counts[:, 0] < np.log(0.5)
        speakers = self.tracker.update_speakers(window, single_speaker > 0.5, is_speech)
        pieces = []
        if speakers and is_speech[due.start :].any():
            weights = self._parameters.weights
            sources: list[tuple[float, Evidence]] = [
                (1.0, FixedEvidence(self._compute_step_scores(window, speakers))),
                (weights.local_speakers * LOCAL_SPEAKER_SCALE, LocalSpeakerEvidence(windows)),
            ]
            emissions = WeightedEmissions(sources, is_voiced)
            for turn in self._decode_turns(window, emissions, len(speakers.seconds)):
                frames = get_frame_slice(turn)
                start, end = max(frames.start, due.start), min(frames.stop, due.stop)
                if start < end:
                    label = self.tracker.labels.get_label(int(turn.speaker))
                    times = (offset + start) / FRAME_RATE, (offset + end) / FRAME_RATE
                    pieces.append(Turn(*times, label, turn.confidence))
        self.tracker.commit_output(window, pieces)
        return sorted(pieces, key=lambda piece: piece[:3])

    def _compute_step_scores(self, window: Window, speakers: SpeakerModels) -> Floats:
        """[T / 8, P]: the terms of `VectorEvidence` and `TalkTimePrior`."""
        weights = self._parameters.weights
        scale = weights.network * EMBEDDING_SCALE * self._step_weight_sum / self._norm_sum
        scores: Floats = window.features.embeddings @ compute_speaker_filters(speakers.means).T
        scores *= scale
        scores += weights.talk_time * compute_talk_time_prior(speakers.seconds * FRAME_RATE)
        if speakers.channels:
            features = speakers.channels.compute_features(window.features.levels)
            scores += CHANNEL_WEIGHT * features @ compute_speaker_filters(speakers.channel_means).T
        return scores

    def _decode_turns(
        self, window: Window, emissions: WeightedEmissions, speaker_count: int
    ) -> list[Turn]:
        """The window's turns in its own time base. Each speaker is a cluster's index, as text."""
        result = run_em(
            emissions,
            np.zeros((len(window.log_counts), speaker_count), np.float32),
            window.log_counts,
            rounds=EM_ROUNDS,
            stay=INITIAL_SELF_LOOP,
            learn_transitions=False,
            count_bias=compute_count_bias(speaker_count) + OVERLAP_BIAS * (np.arange(5) > 1),
        )
        activity = decode_activity(result.posteriors).astype(np.float32)
        empty = activity[:0]
        return build_final_turns(
            Speakers(activity, result.posteriors.speakers, result.scores, empty, empty),
            [str(cluster) for cluster in range(speaker_count)],
            window.features.num_samples,
            Constraints(),
            self._min_pause,
            self._parameters.back_end.confidence,
        )
