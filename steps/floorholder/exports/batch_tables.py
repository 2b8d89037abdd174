"""The tables of all recordings in a directory, which are made from the manifest's metadata."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from floorholder.common.hashing import compute_digest
from floorholder.datatypes.diarization import Diarization
from floorholder.exports.turn_taking import TurnTaking, measure_turn_taking
from floorholder.formats.spreadsheet import format_csv

TABLE_NAMES = SUMMARY_NAME, ANONYMIZATION_NAME = "turn-taking.csv", "anonymization.csv"
_SUMMARY_COLUMNS = ("recording", "speaker", "role", *TurnTaking._fields)
_ANONYMIZATION_COLUMNS = ("line", "replacement", "matches")


def describe_exports(diarization: Diarization) -> dict[str, Any]:
    """The manifest's metadata for each export of `diarization`."""
    inputs = {
        "transcript": diarization.segments is not None,
        "corrections": diarization.has_corrections,
    }
    metadata: dict[str, Any] = {
        "answer": compute_digest([turn[:3] for turn in diarization.turns])[:16],
        "given": " ".join(filter(inputs.get, inputs)),
        "rows": _build_summary_rows(diarization),
    }
    if (audio := diarization.audio_path) and audio.is_file():
        metadata["audio_size"] = audio.stat().st_size
    if diarization.anonymization:
        metadata["match_counts"] = diarization.anonymization.match_counts
    return metadata


def get_recording_id(metadata: dict[str, Any]) -> str | None:
    """None for an entry that is not an export."""
    return rows[0]["recording"] if (rows := metadata.get("rows")) else None


def format_batch_tables(descriptions: Iterable[dict[str, Any]]) -> dict[str, str]:
    """From `describe_exports` of each recording. No table has an original of `--anonymize`."""
    descriptions = sorted(descriptions, key=lambda metadata: get_recording_id(metadata) or "")
    rows = (row for metadata in descriptions for row in metadata["rows"])
    tables = {SUMMARY_NAME: format_csv(_SUMMARY_COLUMNS, rows)}
    counts: Counter[tuple[int, str]] = Counter()
    for metadata in descriptions:
        counts.update({(line, text): n for line, text, n in metadata.get("match_counts", ())})
    if counts:
        cells = sorted((*key, count) for key, count in counts.items())
        rows = (dict(zip(_ANONYMIZATION_COLUMNS, row, strict=True)) for row in cells)
        tables[ANONYMIZATION_NAME] = format_csv(_ANONYMIZATION_COLUMNS, rows)
    return tables


def _build_summary_rows(diarization: Diarization) -> list[dict[str, object]]:
    """One for each speaker, or an empty one for a recording with no speech."""
    recording = diarization.recording
    if not diarization.speakers:
        return [{**dict.fromkeys(_SUMMARY_COLUMNS), "recording": recording, "talk_time": 0.0}]
    measures = measure_turn_taking(diarization.turns, diarization.speaker_names)
    rows: list[dict[str, object]] = []
    for speaker in diarization.speakers:
        values = measures[speaker.name]
        follows = "; ".join(f"{name}: {count}" for name, count in values.follows.items())
        identity = {"recording": recording, "speaker": speaker.name, "role": speaker.role}
        rows.append({**identity, **values._asdict(), "follows": follows})
    return rows
