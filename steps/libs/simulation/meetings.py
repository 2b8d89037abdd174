"""Simulation of meetings into a corpus directory."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from floorholder.audio.discovery import find_recordings
from floorholder.audio.reading import read_mono
from floorholder.common.arrays import FRAME_RATE, Floats
from floorholder.common.errors import InputError
from floorholder.formats.text import sanitize_field
from floorholder.turns import activity_to_turns
from libs.corpora.corpus import Corpus, read_corpus, write_audio, write_labels
from libs.simulation import mixing
from libs.simulation.rooms import Microphone, simulate_room_responses
from libs.simulation.timeline_sources import Timeline, TimelineSource
from libs.simulation.voices import Voice, assign_voices

logger = logging.getLogger(__name__)

SECONDS_RANGE = (2, 4 * 3600)
_SNR_RANGE_DB = (10, 30)
_ATTEMPTS_PER_DURATION = 30  # timelines drawn before the duration is shortened
_SHORTENING_FACTOR = 0.9


@dataclass(frozen=True)
class SimulationConfig:
    """The options of a batch of meetings. Ranges are inclusive."""

    name: str = "sim"
    seed: int = 0
    seconds: tuple[float, float] = (60, 120)
    speakers: tuple[int, int] = (4, 4)
    microphones: Sequence[Microphone] = ("near", "far")
    loop: bool = False
    audio_format: str = "flac"

    def __post_init__(self) -> None:
        if not SECONDS_RANGE[0] <= self.seconds[0] <= self.seconds[1] <= SECONDS_RANGE[1]:
            raise InputError("--seconds: give MIN [MAX], from {} to {}".format(*SECONDS_RANGE))
        if not 1 <= self.speakers[0] <= self.speakers[1]:
            raise InputError("--speakers: give MIN [MAX], from 1 up")
        if self.name != sanitize_field(self.name) or "/" in self.name or self.name.startswith("."):
            raise InputError(f"--name: {self.name!r} cannot begin a recording's id")
        if self.seed < 0:
            raise InputError("--seed: give a number from 0 up")


def read_noises(directory: Path) -> list[Floats]:
    noises = {path: read_mono(path) for path in find_recordings([directory]).values()}
    for path, noise in noises.items():
        if not noise.size or not noise.std():
            raise InputError(f"{path}: this noise is silent")
    return list(noises.values())


def simulate_corpus(
    directory: Path,
    voices: Sequence[Voice],
    sources: Sequence[TimelineSource],
    noises: Sequence[Floats],
    config: SimulationConfig,
) -> Corpus:
    """Add a meeting for each of `sources` to the corpus in `directory`, which may be new."""
    corpus = read_corpus(directory) if any(directory.glob("audio/*")) else Corpus()
    if existing_ids := [name for name in corpus.audio if name.startswith(f"{config.name}-")]:
        raise InputError(
            f"{directory}: already holds {existing_ids[0]}; give another directory or --name"
        )
    largest_group = max(Counter(voice.group for voice in voices).values(), default=0)
    if largest_group < config.speakers[1]:
        raise InputError(f"{config.speakers[1]} speakers, but only {largest_group} suitable voices")

    # With the name in the seed, the batches of one corpus differ.
    rng = np.random.default_rng([config.seed, *config.name.encode()])
    try:
        for index, source in enumerate(tqdm(sources, unit="meeting", disable=None)):
            label = f"{config.name}-{index:03d}"
            timeline, meeting_voices = _draw_meeting(rng, source, voices, config, label)
            microphone = config.microphones[index % len(config.microphones)]
            parts = zip(meeting_voices, timeline.activity.sum(axis=0), strict=True)
            speech = [voice.take_speech(rng, speech_frames) for voice, speech_frames in parts]
            samples = record_meeting(rng, timeline, speech, microphone, noises)
            recording = f"{label}_{len(meeting_voices)}spk_{microphone}"
            corpus.audio[recording] = write_audio(
                directory, recording, samples, config.audio_format
            )
            add_labels(corpus, recording, timeline, [voice.name for voice in meeting_voices])
    finally:
        # Also after a failure or an interrupt, so that no audio is left without its labels.
        if corpus.audio:
            write_labels(directory, corpus)
    return corpus


def record_meeting(
    rng: np.random.Generator,
    timeline: Timeline,
    speech: Sequence[Floats],
    microphone: Microphone,
    noises: Sequence[Floats] = (),
) -> Floats:
    """Microphone signals [channels, samples], in a new random room with one of `noises`."""
    responses = simulate_room_responses(rng, len(speech), microphone)
    samples = mixing.mix_speakers(rng, timeline.activity, speech, responses)
    if noises:
        noise = noises[int(rng.integers(len(noises)))]
        samples = mixing.add_noise(rng, samples, noise, rng.uniform(*_SNR_RANGE_DB))
    return mixing.simulate_microphone(rng, samples)


def add_labels(corpus: Corpus, recording: str, timeline: Timeline, speakers: Sequence[str]) -> None:
    corpus.reference[recording] = activity_to_turns(timeline.activity, speakers)
    corpus.uem[recording] = [(0.0, len(timeline.activity) / FRAME_RATE)]
    corpus.sources[recording] = timeline.meeting or recording
    if roles := {name: role for name, role in zip(speakers, timeline.roles, strict=True) if role}:
        corpus.roles[recording] = roles


def _draw_meeting(
    rng: np.random.Generator,
    source: TimelineSource,
    voices: Sequence[Voice],
    config: SimulationConfig,
    label: str,
) -> tuple[Timeline, list[Voice]]:
    """Draw a timeline and its voices. The duration shrinks until the voices have enough speech."""
    min_speakers, max_speakers = config.speakers
    num_speakers = int(rng.integers(min_speakers, max_speakers + 1))
    seconds = float(np.exp(rng.uniform(*np.log(config.seconds))))
    while round(seconds, 2) >= SECONDS_RANGE[0]:
        for _ in range(_ATTEMPTS_PER_DURATION):
            timeline = source.draw_timeline(rng, num_speakers, round(seconds * FRAME_RATE))
            active_speakers = np.flatnonzero(timeline.activity.any(axis=0))
            if not min_speakers <= len(active_speakers) <= max_speakers:
                continue
            activity = timeline.activity[:, active_speakers]
            if meeting_voices := assign_voices(rng, voices, activity.sum(axis=0), config.loop):
                if (duration := len(activity) / FRAME_RATE) < config.seconds[0] - 1 / FRAME_RATE:
                    reason = "its timeline is no longer, or the voices run out (see --loop)"
                    logger.warning("%s lasts only %.1f s: %s", label, duration, reason)
                roles = [timeline.roles[speaker] for speaker in active_speakers.tolist()]
                return Timeline(activity, roles, timeline.meeting), meeting_voices
        seconds *= _SHORTENING_FACTOR
    raise InputError(
        f"{label}: the voices fill no timeline of {min_speakers} to {max_speakers} speakers"
    )
