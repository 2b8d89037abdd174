"""Fusion of the segmenter's count posteriors with the shipped network's and the echo score."""

import numpy as np

from floorholder.common.arrays import STRIDE, Bools, Floats

ECHO_THRESHOLD = 12.0
"""`compute_echo_strength` above this is an echo. Noise and real overlap stay under 8."""
SPEECH_THRESHOLD = 0.2
"""A smoothed speech probability below this is evidence of non-speech. It is low because the
network, trained on simulations, is less confident than the segmenter on real far-field speech."""
PRIORS = np.array([0.05, 0.77, 0.07, 0.11], np.float32)
"""The class priors in the network's training data: silence, one speaker, two, and other sounds."""
WEIGHTS = np.array([0.5, 2.2, 0.48], np.float32)
"""Of the three rows of `_compute_llrs`, as local/fit_cues.py fits them."""
_SMOOTHING_STEPS = 13  # about 1 s
_EPSILON = 1e-3


def fuse_count_posteriors(
    counts: Floats, auxiliary_features: Floats, weights: Floats = WEIGHTS
) -> Floats:
    """Update the segmenter's probabilities of 0, 1 and 2 speakers: [T, 3] -> [T, 3].

        logit P(speech) += w_0 sound + w_1 non_speech;  logit P(overlap | speech) += w_2 overlap

    The terms are `_compute_llrs`, and an echo sets P(overlap) to 0. Alone, the segmenter labels
    echo as overlap, and music and short pauses as speech.
    """
    if not len(auxiliary_features):
        return counts
    sound, non_speech, overlap = _compute_llrs(auxiliary_features) * weights[:, None]
    log_odds = _compute_log_odds(counts)
    for row, llrs in zip(log_odds, (sound + non_speech, overlap), strict=True):
        row += _compute_moving_average(llrs.repeat(STRIDE)[: len(counts)], STRIDE + 1)
    speech, overlap_rate = 1 / (1 + np.exp(-log_odds))
    is_echo = auxiliary_features[:, 4] > ECHO_THRESHOLD
    overlap_rate[is_echo.repeat(STRIDE)[: len(counts)]] = 0
    single_rate = 1 - overlap_rate
    return np.column_stack([1 - speech, speech * single_rate, speech * overlap_rate])


def detect_voice(counts: Floats, auxiliary_features: Floats) -> tuple[Floats, Bools]:
    """Voice activity by the networks alone, from the segmenter's `counts` [T, 3].

    Returns the probability of speech [T], and the frames in which either network detects it [T].
    """
    silence = counts[:, 0].copy()
    if len(auxiliary_features):
        network_silence = 1 - np.exp(auxiliary_features[:, 1:3]).sum(axis=1)
        silence *= network_silence.repeat(STRIDE)[: len(silence)]
    return 1 - fuse_count_posteriors(counts, auxiliary_features)[:, 0], silence < 0.5


def _compute_llrs(auxiliary_features: Floats) -> Floats:
    """[T / 8, 5] -> [3, T / 8] log-likelihood ratios.

    Sound to silence; min(log(P(speech over 1 s) / SPEECH_THRESHOLD), 0); two speakers to one.
    """
    classes = np.exp(auxiliary_features[:, :4])
    smoothed_speech = _compute_moving_average(classes[:, 1] + classes[:, 2], _SMOOTHING_STEPS)
    sound, overlap = _compute_log_odds(classes) - _compute_log_odds(PRIORS[None])
    non_speech = np.log((smoothed_speech + 5 * _EPSILON) / SPEECH_THRESHOLD).clip(max=0)
    return np.array([sound, non_speech, overlap])


def _compute_log_odds(classes: Floats) -> Floats:
    """[N, 3 or more] -> [2, N]: of any sound to silence, and of two speakers to one."""
    silence, one, two, *other = classes.T
    odds: Floats = np.array([sum(other, one + two), two]) + _EPSILON
    odds /= np.array([silence, one]) + _EPSILON
    return np.log(odds, out=odds)


def _compute_moving_average(values: Floats, width: int) -> Floats:
    padded = np.pad(values, width // 2, "edge")
    return np.convolve(padded, np.full(width, 1 / width, np.float32), "valid")
