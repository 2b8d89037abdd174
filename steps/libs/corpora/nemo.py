"""NeMo manifests: one JSON line for each recording, or for each segment of one."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from floorholder.audio.discovery import find_recordings
from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_SECONDS
from floorholder.datatypes.spans import Span
from floorholder.formats.rttm import read_rttm
from floorholder.formats.text import parse_seconds, read_lines
from floorholder.formats.uem import read_uem
from libs.corpora.corpus import Corpus
from libs.corpora.per_recording_labels import read_recording_labels
from libs.kaldi.data_directory import Entry, Segment, resolve_entry_path

_FULL_SPAN = (0.0, math.inf)


@dataclass
class NemoRecording:
    """The merged manifest lines of one audio file."""

    spans: list[Span] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    speaker_counts: set[object] = field(default_factory=set)


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".json", ".jsonl") and not path.is_dir()


class NemoManifest:
    def __init__(self, path: Path) -> None:
        recordings: dict[Path, NemoRecording] = defaultdict(NemoRecording)
        for line_number, line in read_lines(path):
            try:
                _add_line(recordings, json.loads(line), f"{path}:{line_number}", path.parent)
            except json.JSONDecodeError as error:
                message = f"a manifest has one JSON object on each line: {error.msg}"
                raise InputError(f"{path}:{line_number}: {message}") from None
            except ValueError as error:
                raise InputError(f"{path}:{line_number}: {error}") from None
        if not recordings:
            raise InputError(f"{path}: lists no recordings")
        self.audio = find_recordings(recordings)
        self._recordings = {name: recordings[file] for name, file in self.audio.items()}

    def get_segments(self) -> dict[str, Segment] | None:
        """Return None if no line has an offset or a duration."""
        if all(recording.spans == [_FULL_SPAN] for recording in self._recordings.values()):
            return None
        return {
            f"{name}-{number:04d}": Segment(name, *span)
            for name, recording in self._recordings.items()
            for number, span in enumerate(sorted(set(recording.spans)), 1)
        }

    def get_speaker_counts(self) -> dict[str, object]:
        """Only for recordings with one line, since a segment may lack some of the speakers."""
        counts_by_name = {
            n: recording.speaker_counts
            for n, recording in self._recordings.items()
            if len(recording.spans) == 1
        }
        return {
            name: count
            for name, speaker_counts in counts_by_name.items()
            for count in speaker_counts
        }

    def read_labels(self) -> Corpus:
        """The UEM regions are restricted to the listed segments."""
        corpus, read_turns, read_regions = Corpus(), cache(read_rttm), cache(read_uem)
        for name, recording in self._recordings.items():
            rttm, uem = recording.files.get("rttm_filepath"), recording.files.get("uem_filepath")
            if rttm:
                corpus.reference[name] = read_recording_labels(name, rttm, read_turns)
            if uem or (rttm and recording.spans != [_FULL_SPAN]):
                regions = (
                    read_recording_labels(name, uem, read_regions)
                    if uem
                    else [(0.0, float(MAX_SECONDS))]
                )
                intersections = {
                    (max(a, c), min(b, d)) for a, b in regions for c, d in recording.spans
                }
                corpus.uem[name] = [span for span in intersections if span[0] < span[1]] or [
                    (0.0, 0.0)
                ]
        return corpus


def _add_line(
    recordings: dict[Path, NemoRecording], values: Any, location: str, directory: Path
) -> None:
    def resolve_path(key: str) -> Path:
        if not isinstance(values[key], str):
            raise ValueError(f"{key} must be one path")
        return resolve_entry_path(Entry(values[key], location), directory)

    if not isinstance(values, dict) or not values.get("audio_filepath"):
        raise ValueError("expected an object with an audio_filepath")
    recording = recordings[resolve_path("audio_filepath")]
    start = parse_seconds(str(values.get("offset") or 0), "offset")
    duration = parse_seconds(str(values.get("duration") or 0), "duration") or math.inf
    recording.spans.append((start, start + duration))
    for key in filter(values.get, ("rttm_filepath", "uem_filepath")):
        if recording.files.setdefault(key, resolve_path(key)) != resolve_path(key):
            raise ValueError(f"an earlier line has another {key} for this audio")
    if count := values.get("num_speakers"):
        recording.speaker_counts.add(str(count))
