"""Training examples for the embedding network: a speaker change on one microphone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import signal

from floorholder.common.arrays import (
    FRAME_SHIFT,
    MEL_BINS,
    SAMPLE_RATE,
    STRIDE,
    Bools,
    Floats,
    Ints,
)
from floorholder.dsp import mfcc
from libs.simulation import augmentation
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.simulation.augmentation import draw_gain

SPEEDS = (1.0, 0.89, 1.12)
"""Speed perturbation: each speed makes a separate speaker class of a voice."""
STEPS = 40
"""The length of an example, in steps of 80 ms."""
MIN_TURN_STEPS = 5
NON_SPEECH_CLASS = 3
_STEP_SAMPLES = STRIDE * FRAME_SHIFT


class Batch(NamedTuple):
    power: Floats
    """[B, T, MEL_BINS]"""
    activity: Bools
    """[B, 2, T / 8] each speaker's activity, which may be empty."""
    speakers: Ints
    """[B, 2] voice * len(SPEEDS) + speed."""
    count_targets: Ints
    """[B, T / 8] the number of active speakers, or NON_SPEECH_CLASS."""


class ExampleGenerator:
    """A batch depends only on its index, so that training can resume and use several workers."""

    def __init__(
        self, voices: Sequence[Floats], environment: AcousticEnvironment, batch_size: int, seed: int
    ) -> None:
        self.voices, self._environment = voices, environment
        self._batch_size, self._seed = batch_size, seed
        self.class_count = len(voices) * len(SPEEDS)
        # The sampling weight is min(seconds, 40)^0.7, so that short voices are not overfitted.
        weights = np.minimum([len(voice) / SAMPLE_RATE for voice in voices], 40) ** 0.7
        self._probabilities = np.repeat(weights / weights.sum() / len(SPEEDS), len(SPEEDS))

    def __getitem__(self, batch_index: int) -> Batch:
        rng = np.random.default_rng([self._seed, batch_index])
        speakers = rng.choice(self.class_count, (self._batch_size, 2), p=self._probabilities)
        activity = np.array([_draw_activity(rng) for _ in speakers])
        activity[:, 1] &= (speakers[:, 0] != speakers[:, 1])[:, None]
        pauses = ~activity.any(axis=1)
        has_non_speech = (pauses.sum(axis=1) >= MIN_TURN_STEPS) & (rng.random(len(speakers)) < 0.7)
        power = [
            self.render_example(rng, *row)
            for row in zip(speakers, activity, has_non_speech, strict=True)
        ]
        count_targets = np.where(
            pauses & has_non_speech[:, None], NON_SPEECH_CLASS, activity.sum(axis=1)
        )
        return Batch(np.array(power), activity, speakers, count_targets)

    def draw_speech(
        self, rng: np.random.Generator, speaker: int, length: int, pitch: float = 1
    ) -> Floats:
        voice, speed = self.voices[speaker // len(SPEEDS)], SPEEDS[speaker % len(SPEEDS)]
        samples = augmentation.draw_excerpt(rng, voice, int(length * speed * pitch * 1.03) + 64)
        return np.resize(augmentation.change_voice(samples, speed, pitch), length)

    def render_example(
        self,
        rng: np.random.Generator,
        speakers: Ints,
        activity: Bools,
        has_non_speech: bool = False,
    ) -> Floats:
        """Mel power [T, MEL_BINS] of `speakers` [P] with `activity` [P, T / 8].

        If `has_non_speech`, a non-speech sound fills the pauses.
        """
        environment = self._environment
        length = activity.shape[1] * _STEP_SAMPLES + 2 * mfcc.MARGIN
        room = environment.draw_room(rng) if rng.random() < 0.65 else np.ones((1, 1), np.float32)
        mix = np.zeros(length, np.float32)
        for position, (speaker, steps) in enumerate(zip(speakers, activity, strict=True)):
            if steps.any():
                pitch = float(np.exp(rng.normal(0, 0.09))) if rng.random() < 0.5 else 1
                turn = self.draw_speech(rng, speaker, steps.sum() * _STEP_SAMPLES, pitch)
                turn = turn * draw_gain(rng, -6, 6)
                start = steps.argmax() * _STEP_SAMPLES + mfcc.MARGIN
                reverberant = self._apply_channel(rng, turn, room[position % len(room)])
                mix[start : start + len(reverberant)] += reverberant[: length - start]
        if has_non_speech:
            gate = np.pad(~activity.any(axis=0).repeat(_STEP_SAMPLES), mfcc.MARGIN)
            mix += environment.draw_sound(rng, length) * gate * draw_gain(rng, -12, 6)
        elif rng.random() < 0.15:
            mix += environment.draw_sound(rng, length) * draw_gain(rng, -25, -4)
        if rng.random() < 0.6:
            mix += environment.draw_noise(rng, length) * draw_gain(rng, -35, -6)
        mix += rng.standard_normal(length, np.float32) * draw_gain(rng, -65, -30)
        if rng.random() < 0.12:
            mix = augmentation.apply_codec(rng, mix)
        power, _ = mfcc.compute_power_spectrum(mfcc.cut_frames(mix * (0.05 * mfcc.INT16_SCALE)))
        microphone = np.abs(
            np.fft.rfft(augmentation.draw_equalizer(rng, 6 * rng.random()), mfcc.FFT_SIZE)
        )
        filters = mfcc.build_mel_filters(MEL_BINS) * microphone[:-1, None].astype(np.float32) ** 2
        return power @ filters

    def _apply_channel(self, rng: np.random.Generator, turn: Floats, response: Floats) -> Floats:
        """One speaker's channel: the room `response`, echo (12%) and a band limit (27%)."""
        if rng.random() < 0.12:
            room = self._environment.draw_room(rng)
            response = augmentation.add_echo(rng, response, room[0])
        if rng.random() < 0.27:
            turn = augmentation.apply_filter(turn, augmentation.draw_bandpass(rng))
        reverberant: Floats = signal.fftconvolve(turn, response)
        return reverberant


def _draw_activity(rng: np.random.Generator) -> Bools:
    """[2, STEPS]: at most one speaker (17%), overlap (33%), no gap (25%) or a pause (25%)."""
    steps, sample = np.arange(STEPS), rng.random()
    if sample < 0.17:
        activity = np.array([steps < rng.integers(-6, STEPS - 12), steps < 0])
        activity &= activity.sum() >= MIN_TURN_STEPS
        return activity[:, ::-1] if rng.random() < 0.5 else activity
    overlap = int(
        rng.integers(3, 15) if sample < 0.5 else 0 if sample < 0.75 else -rng.integers(2, 9)
    )
    first = rng.integers(MIN_TURN_STEPS, STEPS - MIN_TURN_STEPS - abs(overlap) + 1)
    return np.array([steps < first + max(overlap, 0), steps >= first - min(overlap, 0)])
