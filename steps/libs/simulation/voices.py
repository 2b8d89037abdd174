"""Single-speaker recordings, and their assignment to the speakers of a timeline."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from floorholder.audio.discovery import find_recordings
from floorholder.audio.reading import read_mono
from floorholder.common.arrays import FRAME_SHIFT, Floats, Ints
from floorholder.common.errors import InputError
from floorholder.formats.tables import SPEAKER, read_rows
from libs.corpora.corpus import is_corpus
from libs.simulation.mixing import trim_pauses


@dataclass
class Voice:
    """One speaker's speech, decoded lazily and consumed sequentially."""

    name: str
    path: Path
    group: tuple[str, ...] = ()  # the speakers of one meeting belong to one group
    first_frame: int = 0
    frames_used: int = 0

    @cached_property
    def speech(self) -> Floats:
        """Without pauses, as [frames, FRAME_SHIFT]; half precision holds an hour in 115 MB."""
        return trim_pauses(read_mono(self.path)).astype(np.float16).reshape(-1, FRAME_SHIFT)

    def take_speech(self, rng: np.random.Generator, num_frames: int) -> Floats:
        """The next samples, read circularly from a random first frame."""
        if not self.frames_used:
            self.first_frame = int(rng.integers(len(self.speech)))
        frames = self.first_frame + self.frames_used + np.arange(num_frames)
        self.frames_used += int(num_frames)
        return self.speech[frames % len(self.speech)].ravel()

    @property
    def usage_ratio(self) -> float:
        """Frames used / frames available."""
        return self.frames_used and self.frames_used / len(self.speech)


def find_voices(
    directory: Path,
    use: str | None = None,
    group_columns: Sequence[str] = (),
    half: int | None = None,
) -> list[Voice]:
    """The voices in `directory` or its `audio/`, one file for each speaker.

    `use` filters the column "use" of speakers.tsv, and `group_columns` are those that form groups.
    The halves 1 and 2 are disjoint, whatever the seed and the groups.
    """
    paths = find_recordings([directory / "audio" if is_corpus(directory) else directory])
    groups: dict[str, tuple[str, ...]] = dict.fromkeys(paths, ())
    if use or group_columns:
        groups = _read_groups(directory / "speakers.tsv", paths, use, group_columns)
    voices = [Voice(name, paths[name], groups[name]) for name in sorted(groups)]
    return voices[half - 1 :: 2] if half else voices


def _read_groups(
    table: Path, paths: dict[str, Path], use: str | None, group_columns: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    headings = [*group_columns, "use"] if use else group_columns
    columns = {"speaker": SPEAKER}
    columns |= {name: _normalize_cell(name) for name in headings}
    groups = {}
    for line_number, cells in read_rows(table, columns):
        row = {column: _normalize_cell(cell) for column, cell in zip(columns, cells, strict=True)}
        if not use or row["use"] == _normalize_cell(use):
            if cells[0] not in paths:
                raise InputError(f"{table}:{line_number}: there is no audio file for {cells[0]}")
            groups[cells[0]] = tuple(row[column] for column in group_columns)
    if not groups:
        raise InputError(f"{table}: no voice is listed" + (f" for the use {use!r}" if use else ""))
    return groups


def _normalize_cell(text: str) -> str:
    """Fold case and drop punctuation, so that hand-typed cells compare equal."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def assign_voices(
    rng: np.random.Generator, voices: Sequence[Voice], speech_frames: Ints, loop: bool
) -> list[Voice] | None:
    """Pick distinct voices of one random group, or return None if it has too few suitable ones.

    Unless `loop` is set, a voice must have its speaker's `speech_frames` [P]. Voices are tried in
    order of usage_ratio + U(0, 1), so that meetings share little audio.
    """
    group = voices[int(rng.integers(len(voices)))].group
    candidates = [voice for voice in voices if voice.group == group]
    candidates.sort(key=lambda voice: voice.usage_ratio + rng.random())
    assignment = {}
    for speaker in np.argsort(-speech_frames, kind="stable").tolist():
        min_frames = 1 if loop else speech_frames[speaker]
        chosen = next((voice for voice in candidates if len(voice.speech) >= min_frames), None)
        if chosen is None:
            return None
        candidates.remove(chosen)
        assignment[speaker] = chosen
    return [assignment[speaker] for speaker in sorted(assignment)]
