"""Text-to-speech voices for the demo corpus."""

import subprocess
import tempfile
import wave
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from floorholder.audio.reading import read_mono
from floorholder.common import onnx_session  # noqa: F401 (turns off telemetry before Piper loads)
from floorholder.common.arrays import FRAME_SHIFT, Floats
from floorholder.common.errors import InputError
from floorholder.hub.download import download_file
from libs.simulation.mixing import trim_pauses
from libs.simulation.timeline_sources import Timeline
from libs.simulation.timelines import sample_conversation

Synthesizer = Callable[[str], Floats]

ANY_ROLE = "ANY"
_PIPER_REPOSITORY = "rhasspy/piper-voices"
_FRAMES_PER_CHARACTER = 6
_MIN_SENTENCE_FRAMES = 150  # a turn ends when fewer frames than this remain


def load_flite_voice(name: str) -> Synthesizer:
    def synthesize_text(text: str) -> Floats:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "line.wav")
            subprocess.run(["flite", "-voice", name, "-t", text, "-o", path], check=True)
            return read_mono(path)

    return synthesize_text


def load_piper_voice(name: str) -> Synthesizer:
    """A voice from the hub, named like en_US-john-medium."""
    from piper import PiperVoice

    stem = f"{name[:2]}/{name.replace('-', '/')}/{name}"
    files = [download_file(_PIPER_REPOSITORY, stem + suffix) for suffix in (".onnx", ".onnx.json")]
    voice = PiperVoice.load(*files)

    def synthesize_text(text: str) -> Floats:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "line.wav")
            with wave.open(str(path), "wb") as file:
                voice.synthesize_wav(text, file)
            return read_mono(path)

    return synthesize_text


@dataclass
class TtsVoice:
    """A voice that never repeats a line, so that no two recordings share audio."""

    name: str
    synthesize_text: Synthesizer
    used_lines: set[str] = field(default_factory=set)

    def synthesize_line(
        self, rng: np.random.Generator, lines: Sequence[str], num_frames: int
    ) -> Floats:
        """Whole lines that last about `num_frames` together, without their pauses.

        Each line minimises |log(estimated / remaining frames)| + U(0, 0.4).
        """
        speech = np.zeros(0, dtype=np.float32)
        while True:
            unused_lines = [line for line in lines if line not in self.used_lines]
            if not unused_lines:
                raise InputError(f"{self.name} has said every line; write more")
            lengths = np.array([len(line) * _FRAMES_PER_CHARACTER for line in unused_lines])
            length_errors = np.abs(np.log(lengths / (num_frames - len(speech) // FRAME_SHIFT)))
            line = unused_lines[np.argmin(length_errors + rng.uniform(0, 0.4, len(unused_lines)))]
            self.used_lines.add(line)
            speech = np.append(speech, trim_pauses(self.synthesize_text(line)))
            if num_frames - len(speech) // FRAME_SHIFT < _MIN_SENTENCE_FRAMES:
                return speech


def synthesize_conversation(
    rng: np.random.Generator,
    voices: Sequence[TtsVoice],
    proportions: Mapping[str, float],
    lines: Mapping[str, Sequence[str]],
    num_frames: int,
    backchannel_scale: float,
) -> tuple[Timeline, list[Floats]]:
    """Sample a conversation whose turns are whole lines. Also return each voice's speech.

    `voices` take the roles in the order of `proportions`, which is each role's speaking time.
    Sampling repeats until all speak and the role with the largest proportion speaks most.
    """
    roles, weights = list(proportions), np.array(list(proportions.values()))
    initial_lines = [frozenset(voice.used_lines) for voice in voices]
    turns: list[list[Floats]] = [[] for _ in voices]

    def fit_turn(speaker: int, frames: int) -> int:
        candidates = [*lines[roles[speaker]], *lines[ANY_ROLE]]
        turns[speaker].append(voices[speaker].synthesize_line(rng, candidates, frames))
        return len(turns[speaker][-1]) // FRAME_SHIFT

    while True:
        activity = sample_conversation(rng, weights, num_frames, backchannel_scale, fit_turn)
        speech_frames = activity.sum(axis=0)
        if speech_frames.all() and speech_frames.argmax() == weights.argmax():
            return Timeline(activity, roles), [
                np.concatenate(speaker_turns) for speaker_turns in turns
            ]
        for voice, used_lines, speaker_turns in zip(voices, initial_lines, turns, strict=True):
            voice.used_lines = set(used_lines)
            speaker_turns.clear()
