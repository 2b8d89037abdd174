"""Short conversations with within-speaker variability, for fitting the back end.

Read speech from many microphones is too easy, as the channel identifies the speaker. Here speakers
often share a pitch range and a microphone, each turn's pitch, level and spectrum vary, and a
speaker's vocal effort, bandwidth or position may change part-way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import fft, ndimage, signal

from floorholder.common.arrays import FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, Bools, Floats, find_runs
from floorholder.turns import Turn, activity_to_turns
from libs.simulation import augmentation, mixing, timelines
from libs.simulation.acoustic_environment import AcousticEnvironment
from libs.simulation.augmentation import convert_decibels, draw_gain

_SPEAKER_COUNT_PRIOR = np.array([0, 15, 34, 15, 18, 6, 5, 3, 4]) / 100
_SPEEDS = (0.92, 1.0, 1.09)
_FFT_SIZE = 256
Perturbation = Callable[[Floats], Floats]


@dataclass(frozen=True)
class _VoiceProfile:
    index: int
    speech: Floats
    pitch: float
    spectrum: Floats
    """The long-term average spectrum, in dB."""


class ConversationSimulator:
    def __init__(
        self,
        voices: Sequence[Floats],
        environment: AcousticEnvironment,
        meetings: Sequence[Bools] = (),
    ) -> None:
        """`meetings` are real timelines [T, P], from which some conversations are cut."""
        self._voices = [_build_voice_profile(index, speech) for index, speech in enumerate(voices)]
        self._median_spectrum = np.median([voice.spectrum for voice in self._voices], axis=0)
        self._environment, self._meetings = environment, meetings

    def __call__(self, rng: np.random.Generator) -> tuple[Floats, list[Turn]]:
        """Samples [N] and turns. A label is a voice and a speed, the same in all conversations."""
        environment = self._environment
        activity, voices = self._select_voices(rng, self._draw_timeline(rng))
        activity, interludes = _insert_interludes(rng, activity)
        mixture = np.zeros(len(activity) * FRAME_SHIFT + 2 * SAMPLE_RATE, np.float32)
        room = environment.draw_room(rng) if rng.random() < 0.6 else np.ones((1, 1), np.float32)
        shares_microphone, variability = rng.random() < 0.65, rng.uniform(0.2, 1.5)
        names, positions = [], rng.permutation(len(voices))
        for column, (voice, position) in enumerate(zip(voices, positions, strict=True)):
            speed = float(rng.choice(_SPEEDS))
            names.append(f"voice{voice.index}x{speed}")
            speech = np.roll(voice.speech, rng.integers(len(voice.speech))).astype(np.float32)
            if shares_microphone:
                equalization = 10 ** ((self._median_spectrum - voice.spectrum).clip(-15, 12) / 20)
                speech = augmentation.normalize_power(
                    augmentation.apply_filter(speech, augmentation.design_filter(equalization))
                )
            response = room[position % len(room)] * convert_decibels(rng.normal(0, 3))
            if rng.random() < 0.07:
                response = augmentation.add_echo(rng, response, environment.draw_room(rng)[0])
            perturb, span = self._draw_perturbation(rng, len(activity), 0.35 / len(voices) ** 0.5)
            for start, end in find_runs(activity[:, column]) * FRAME_SHIFT:
                length = end - start
                pitch = float(np.exp(rng.normal(0, 0.04 * variability)))
                source = np.resize(speech, int(length * speed * pitch * 1.03) + 64)
                speech = np.roll(speech, -len(source))
                turn = np.resize(augmentation.change_voice(source, speed, pitch), length)
                turn = augmentation.apply_filter(
                    turn, augmentation.draw_equalizer(rng, 1.2 * variability)
                )
                turn = mixing.apply_fades(perturb(turn) if start // FRAME_SHIFT in span else turn)
                reverberant = signal.oaconvolve(
                    turn * convert_decibels(rng.normal(0, 2 * variability)), response
                )
                mixture[start : start + len(reverberant)] += reverberant
        mixture = mixture[: len(activity) * FRAME_SHIFT]
        turns = activity_to_turns(activity, names)
        return self._simulate_recording(rng, mixture, interludes), turns

    def _draw_timeline(self, rng: np.random.Generator) -> Bools:
        speaker_count = int(rng.choice(len(_SPEAKER_COUNT_PRIOR), p=_SPEAKER_COUNT_PRIOR))
        frame_count = int(rng.uniform(15, 50 + 15 * speaker_count) * FRAME_RATE)
        speaker_count = min(speaker_count, len(self._voices))
        if speaker_count in (3, 4) and self._meetings and rng.random() < 0.6:
            meeting = self._meetings[int(rng.integers(len(self._meetings)))]
            if (excerpt := timelines.cut_excerpt(rng, meeting, frame_count)).any():
                return excerpt
        proportions = timelines.sample_talk_proportions(rng, speaker_count)
        if rng.random() < 0.5:
            return timelines.sample_conversation(rng, proportions, frame_count, rng.uniform(0.2, 1))
        return timelines.sample_without_overlap(rng, proportions, frame_count)

    def _select_voices(
        self, rng: np.random.Generator, activity: Bools
    ) -> tuple[Bools, list[_VoiceProfile]]:
        """Draw a voice for each speaker, and truncate `activity` where one runs out of speech.

        A voice's weight is min(available / needed frames, 1)^2 (exp(-d^2 / 2 sigma^2) + 0.001),
        for its log pitch ratio d to the first voice. Sigma is 0.08 (60%) or infinite. Available
        frames are divided by 1.12, as speed and pitch perturbation consume up to that much more.
        """
        order = np.argsort(-activity.sum(axis=0), kind="stable")
        activity = activity[:, order[: len(self._voices)]]
        candidates, voices, end = list(self._voices), list[_VoiceProfile](), len(activity)
        pitch_sigma = 0.08 if rng.random() < 0.6 else np.inf
        for is_active in activity.T:
            available_frames = np.array([len(v.speech) / FRAME_SHIFT / 1.12 for v in candidates])
            weights = np.minimum(available_frames / max(is_active[:end].sum(), 1), 1) ** 2
            if voices:
                log_pitch_ratios = np.log([voice.pitch / voices[0].pitch for voice in candidates])
                weights *= np.exp(-((log_pitch_ratios / pitch_sigma) ** 2) / 2) + 1e-3
            chosen = int(rng.choice(len(candidates), p=weights / weights.sum()))
            voices.append(candidates.pop(chosen))
            end = min(end, int(np.searchsorted(is_active.cumsum(), available_frames[chosen])))
        return activity[:end], voices

    def _draw_perturbation(
        self, rng: np.random.Generator, frame_count: int, probability: float
    ) -> tuple[Perturbation, range]:
        """With `probability`, a band limit, a new position or a raised voice; and its frames."""
        if rng.random() >= probability:
            return np.asarray, range(0)
        start = int(rng.uniform(0.1, 0.8) * frame_count)
        span = range(start, start + int(rng.uniform(0.2, 1.2) * frame_count))
        if rng.random() < 0.4:
            bandpass = augmentation.draw_bandpass(rng)
            return partial(augmentation.apply_filter, response=bandpass), span
        if rng.random() < 0.3:
            new_response = self._environment.draw_room(rng)[0] * draw_gain(rng, -9, 3)
            return lambda turn: signal.oaconvolve(turn, new_response)[: len(turn)], span
        pitch, level = 2 ** (rng.uniform(0.7, 3.2) / 12), draw_gain(rng, 0, 9)
        return (
            lambda turn: np.resize(augmentation.change_voice(turn, 1, pitch), len(turn)) * level,
            span,
        )

    def _simulate_recording(
        self, rng: np.random.Generator, mixture: Floats, interludes: list[slice]
    ) -> Floats:
        """Add non-speech sounds, noise, channel changes and a codec, and set the peak level."""
        environment = self._environment
        for interlude in interludes:
            sound = environment.draw_sound(rng, interlude.stop - interlude.start)
            mixture[interlude] += mixing.apply_fades(sound) * draw_gain(rng, -10, 4)
        if rng.random() < 0.08:
            mixture += environment.draw_sound(rng, len(mixture)) * draw_gain(rng, -25, -10)
        if rng.random() < 0.6:
            mixture += environment.draw_noise(rng, len(mixture)) * draw_gain(rng, -35, -10)
        if rng.random() < 0.2:  # the microphone moves, which affects all speakers
            rest = slice(int(rng.uniform(0.2, 0.8) * len(mixture)), None)
            response = augmentation.draw_equalizer(rng, rng.uniform(0, 4)) * draw_gain(rng, -15, 8)
            mixture[rest] = augmentation.apply_filter(mixture[rest], response)
        if rng.random() < 0.2:
            mixture = augmentation.apply_filter(mixture, augmentation.draw_bandpass(rng))
        mixture += rng.standard_normal(len(mixture), np.float32) * draw_gain(rng, -60, -35)
        if rng.random() < 0.15:
            mixture = augmentation.apply_codec(rng, mixture)
        normalized: Floats = mixture * (draw_gain(rng, -20, -1) / np.abs(mixture).max())
        return normalized


def _insert_interludes(rng: np.random.Generator, activity: Bools) -> tuple[Bools, list[slice]]:
    """In 25% of timelines, add 1.5 to 10 s to up to 3 pauses. Also return their sample slices."""
    activity = np.pad(activity, ((1, FRAME_RATE // 3), (0, 0)))
    pauses = find_runs(activity.sum(axis=1) == 0).sum(axis=1) // 2
    count = min(int(rng.integers(1, 4)) * (rng.random() < 0.25), len(pauses))
    interludes, inserted_frames = [], 0
    for pause in np.sort(rng.choice(pauses, count, replace=False)).tolist():
        start, frame_count = pause + inserted_frames, int(rng.uniform(1.5, 10) * FRAME_RATE)
        activity = np.insert(activity, [start] * frame_count, False, axis=0)
        interludes.append(slice(start * FRAME_SHIFT, (start + frame_count) * FRAME_SHIFT))
        inserted_frames += frame_count
    return activity, interludes


def _build_voice_profile(index: int, speech: Floats) -> _VoiceProfile:
    samples = speech.astype(np.float32)
    spectrum = 10 * np.log10(signal.welch(samples, nperseg=_FFT_SIZE)[1] + 1e-12)
    # F0 is the median cepstral peak (lags 45 to 240, 356 to 67 Hz) of the 30% most voiced frames.
    frames = samples[: len(samples) // 1024 * 1024].reshape(-1, 1024) * np.hanning(1024)
    cepstra = fft.irfft(np.log(np.abs(fft.rfft(frames)) + 1e-2))[:, 45:240]
    voiced = cepstra[cepstra.max(axis=1) >= np.percentile(cepstra.max(axis=1), 70)]
    pitch = SAMPLE_RATE / float(np.median(voiced.argmax(axis=1) + 45))
    return _VoiceProfile(index, speech, pitch, ndimage.gaussian_filter1d(spectrum, 3))
