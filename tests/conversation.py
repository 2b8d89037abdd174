"""Diarizations for tests of the exports and the corrections, which need no decoding."""

import json
import zipfile
from pathlib import Path

import numpy as np

from floorholder.config.settings import Settings
from floorholder.constraints.loading import ConstraintFiles
from floorholder.datatypes.diarization import Diarization, Speaker
from floorholder.exports.output_directory import OutputDirectory
from floorholder.formats.rttm import read_rttm
from floorholder.pipeline.batch import finish_diarization
from floorholder.transcripts.providers import TranscriptProvider
from floorholder.turns import Turn, speakers_of, turns_to_activity

DEMO = Path(__file__).resolve().parents[1] / "data" / "demo"
DEMO_TRANSCRIPT = DEMO / "test01_near.json"
TEXT_FORMATS = ("rttm", "json", "csv", "txt", "docx", "srt", "vtt", "textgrid", "eaf", "html")


def make_diarization(turns, duration=30.0, recording="talk", **fields):
    """A confident diarization from (start, end, speaker[, confidence]) tuples."""
    turns = sorted(Turn(*turn) for turn in turns)
    names = speakers_of(turns)
    activity = turns_to_activity(turns, names, round(duration * 100))
    posteriors = np.where(activity, np.float32(0.95), np.float32(0.02))
    speakers = [Speaker(name) for name in names]
    return Diarization(recording, duration, turns, speakers, posteriors, **fields)


def make_demo_diarization(shift=0.0, **fields):
    """The reference of the meeting that DEMO_TRANSCRIPT is of, `shift` seconds late."""
    reference = read_rttm(DEMO / "test/ref.rttm")[DEMO_TRANSCRIPT.stem]
    labels = {name: f"speaker{n}" for n, name in enumerate(speakers_of(reference), 1)}
    turns = [
        (round(t.start + shift, 2), round(t.end + shift, 2), labels[t.speaker], 0.5 + n % 5 / 10)
        for n, t in enumerate(reference)
    ]
    return make_diarization(turns, 90.0, **fields)


def apply_options(diarization, **options):
    """With the transcript, corrections and anonymization of `options`."""
    settings = Settings(**options)
    transcripts = TranscriptProvider({diarization.recording: diarization.audio}, settings)
    return finish_diarization(diarization, transcripts, ConstraintFiles(settings))


def write_exports(diarization, directory, **options):
    """All that the command does after decoding. Returns the paths."""
    recordings = {diarization.recording: diarization.audio}
    output = OutputDirectory(directory, recordings, Settings(**options))
    try:
        return output.write(apply_options(diarization, **options))
    finally:
        output.close(with_table=bool(options.get("anonymize")))


def write_words(path, *sentences):
    """A transcript from (start, end, text), with the time shared evenly among the words."""
    segments = []
    for start, end, text in sentences:
        step = (end - start) / len(text.split())
        words = [
            {"word": f" {word}", "start": start + n * step, "end": start + (n + 1) * step}
            for n, word in enumerate(text.split())
        ]
        segments.append({"start": start, "end": end, "text": text, "words": words})
    path.write_text(json.dumps({"segments": segments}))
    return path


def read_all_text(directory):
    """The names and contents of all files below `directory`, hidden ones too, case-folded."""
    parts = []
    for path in filter(Path.is_file, directory.rglob("*")):
        parts += [path.name.encode(), b"" if path.suffix == ".wav" else path.read_bytes()]
        if path.suffix == ".docx":
            with zipfile.ZipFile(path) as archive:
                parts[-1:] = map(archive.read, archive.namelist())
    return b"\n".join(parts).decode().casefold()
