"""The report: one HTML page that holds its data, style and scripts. Their source is in page/.

Its data has only the final result, so no name or word that the user replaced.
"""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from floorholder.datatypes.diarization import Diarization
from floorholder.exports import review_queue
from floorholder.exports.text_layout import bridge_turns_for_reading
from floorholder.formats.snapshot import format_snapshot
from floorholder.scoring.der import Regions, error_stretches, map_speakers, score_recording
from floorholder.turns import Turn, speakers_of

MODEL_SCRIPTS = ("spans", "words", "result", "edits", "layout", "saving", "history")
_VIEW_SCRIPTS = (
    "dom",
    "tables",
    "review",
    "lists",
    "timeline",
    "player",
    "editor",
    "commands",
    "main",
)
_CHECKSUM_BYTES = 65536


def format_report(
    diarization: Diarization,
    audio_url: str | None,
    reference: Sequence[Turn] | None,
    uem: Regions | None,
) -> str:
    page = files(__package__) / "page"
    scripts = [(page / f"{name}.js").read_text("utf-8") for name in MODEL_SCRIPTS + _VIEW_SCRIPTS]
    turns = bridge_turns_for_reading(diarization.turns, exclusive=False)
    audio = None if diarization.anonymization else diarization.audio_path
    data = {
        "recording": diarization.recording,
        "result": format_snapshot(diarization),
        "audio": audio_url and {"url": audio_url, "checksum": audio and _compute_checksum(audio)},
        "speaker_count_probability": diarization.speaker_count_probability,
        "other_speaker_count": diarization.other_speaker_count,
        "similar_speakers": review_queue.find_most_similar_speakers(diarization),
        "spans": [turn[:2] for turn in turns],
        "review": review_queue.rank_turns_for_review(turns),
        "similar_turns": review_queue.find_similar_turns(turns, diarization.span_embeddings),
        "errors": None if reference is None else _describe_errors(reference, diarization, uem),
    }
    return Template((page / "report.html").read_text("utf-8")).substitute(
        title=html.escape(diarization.recording),
        style=(page / "report.css").read_text("utf-8"),
        # With no "<" in it, nothing in a name or a transcript can end the script element.
        data=json.dumps(data, separators=(",", ":"), default=float).replace("<", "\\u003c"),
        script="\n".join(scripts),
    )


def _compute_checksum(audio: Path) -> str | None:
    """Of the size and a block in the middle. page/player.js computes it for a chosen file."""
    if not audio.is_file():
        return None
    size = audio.stat().st_size
    with audio.open("rb") as file:
        file.seek(size // 2)
        return (
            f"{size}-{sum(index * byte for index, byte in enumerate(file.read(_CHECKSUM_BYTES)))}"
        )


def _describe_errors(
    reference: Sequence[Turn], diarization: Diarization, uem: Regions | None
) -> dict[str, object]:
    """The reference's speakers are numbered, as their names may be ones that the user replaced."""
    turns, numbers = diarization.turns, {name: n for n, name in enumerate(speakers_of(reference))}
    errors = score_recording(reference, turns, uem)
    kinds = ("missed", "false_alarm", "confusion")
    pairs = map_speakers(reference, turns, uem)
    return {
        "der": errors.der,
        "percent": {kind: errors.to_percent(getattr(errors, kind)) for kind in kinds},
        "spans": [span._asdict() for span in error_stretches(reference, turns, uem)],
        "reference": [
            {"start": t.start, "end": t.end, "speaker": numbers[t.speaker]} for t in reference
        ],
        "pairs": [(numbers[reference_name], name) for name, reference_name in pairs.items()],
    }
