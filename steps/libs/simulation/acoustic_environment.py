"""Room impulse responses, background noise, and non-speech sounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from floorholder.audio.discovery import find_recordings
from floorholder.audio.reading import read_mono
from floorholder.common.arrays import SAMPLE_RATE, Floats
from libs.simulation import augmentation
from libs.simulation.rooms import TAPS, simulate_room_responses

_SIMULATED_ROOM_COUNT, _SOURCES_PER_ROOM = 120, 4


@dataclass(frozen=True)
class AcousticEnvironment:
    rooms: Sequence[Floats]
    """Each [sources, TAPS]: impulse responses from positions in one room to its microphone."""
    noises: Sequence[Floats]
    sounds: Sequence[Floats]

    @classmethod
    def read(
        cls,
        rng: np.random.Generator,
        noises: Sequence[Path],
        sounds: Sequence[Path] = (),
        rooms: Sequence[Path] = (),
        simulated_rooms: int = _SIMULATED_ROOM_COUNT,
    ) -> AcousticEnvironment:
        """From audio files and directories of them. `rooms` are measured impulse responses."""
        microphones: tuple[Literal["near", "far"], ...] = ("near", "far")
        simulated = [
            simulate_room_responses(rng, _SOURCES_PER_ROOM, microphones[index % 2])[0]
            for index in range(simulated_rooms)
        ]
        measured = [_trim_to_onset(response)[None] for response in _read_audio_files(rooms)]
        return cls([*simulated, *measured], _read_audio_files(noises), _read_audio_files(sounds))

    def draw_room(self, rng: np.random.Generator) -> Floats:
        return self.rooms[int(rng.integers(len(self.rooms)))]

    def draw_noise(self, rng: np.random.Generator, length: int) -> Floats:
        """[length] at unit power: coloured Gaussian noise (25%), or a recorded noise."""
        if rng.random() < 0.25:
            white_noise = rng.standard_normal(length, np.float32)
            return augmentation.normalize_power(
                augmentation.apply_filter(white_noise, augmentation.draw_equalizer(rng, 10))
            )
        return _draw_speed_perturbed(rng, self.noises, length)

    def draw_sound(self, rng: np.random.Generator, length: int) -> Floats:
        """[length] at unit power: a synthetic melody (15%), or a recorded non-speech sound."""
        if not self.sounds or rng.random() < 0.15:
            return augmentation.normalize_power(_synthesize_melody(rng, length))
        return _draw_speed_perturbed(rng, self.sounds, length)


def _read_audio_files(paths: Sequence[Path]) -> list[Floats]:
    files = [file for path in paths for file in find_recordings([path]).values()]
    return [samples for samples in map(read_mono, files) if samples.any()]


def _trim_to_onset(response: Floats) -> Floats:
    """[N] -> [TAPS] of unit energy, from 8 taps before the first tap above 1/4 of the peak."""
    onset = int(np.argmax(np.abs(response) > np.abs(response).max() / 4))
    trimmed = np.pad(response, (0, TAPS))[max(onset - 8, 0) :][:TAPS]
    scaled: Floats = trimmed / np.linalg.norm(trimmed)
    return scaled


def _draw_speed_perturbed(
    rng: np.random.Generator, recordings: Sequence[Floats], length: int
) -> Floats:
    """A random excerpt [length] at speed exp(N(0, 0.25)), at unit power or less."""
    speed = float(np.exp(rng.normal(0, 0.25)))
    source = recordings[int(rng.integers(len(recordings)))]
    samples = augmentation.draw_excerpt(rng, source, int(length * speed * 1.05) + 64)
    # The gain is at most 4 / RMS of the source, so that a quiet excerpt is not amplified.
    min_rms = source[:: 1 + len(source) // 2000].std() / 4
    perturbed: Floats = np.resize(augmentation.change_speed(samples, speed), length)
    return perturbed / max(perturbed.std(), min_rms, np.float32(1e-9))


def _synthesize_melody(rng: np.random.Generator, length: int) -> Floats:
    """Music or a ring tone: harmonic notes with random pitch, vibrato and exponential decay."""
    melody = np.zeros(length, np.float32)
    period = 2 * np.pi * np.arange(512) / 512
    harmonics = np.arange(1, rng.integers(2, 14))
    wavetable = rng.random(len(harmonics)) / harmonics ** rng.uniform(0, 2)
    wavetable = (wavetable @ np.sin(np.outer(harmonics, period))).astype(np.float32)
    base_hertz, beat_seconds = np.exp(rng.uniform(np.log(90), np.log(700))), rng.uniform(0.1, 0.8)
    decay, vibrato_depth = rng.exponential(3), rng.choice([0, 0.01, 0.03])
    for start in range(0, length, int(beat_seconds * SAMPLE_RATE)):
        time = np.arange(
            min(int(beat_seconds * rng.uniform(0.5, 2.5) * SAMPLE_RATE), length - start)
        )
        seconds = time / SAMPLE_RATE
        hertz = (
            base_hertz
            * 2 ** (rng.integers(-7, 8) / 12)
            * (1 + vibrato_depth * np.sin(35 * seconds))
        )
        phases = (np.cumsum(hertz) * 512 / SAMPLE_RATE).astype(int) % 512
        envelope = np.exp(-decay * seconds) * np.minimum(np.minimum(time, time[::-1]) / 160, 1)
        melody[start : start + len(time)] += wavetable[phases] * envelope
    return melody
