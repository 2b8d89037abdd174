"""The Gridspace-Stanford Harper Valley corpus: splits, references and mono mixes."""

import io
import json
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import soundfile

from floorholder.common.errors import InputError
from floorholder.turns import Turn
from libs.corpora.calls import Call, CallCorpus
from libs.corpora.repository import Repository, Upstream

SAMPLE_RATE = 8000
_ROLES = ("agent", "caller")
_SPLIT_BY_REMAINDER = ("test", "dev", "train", "train")
_METADATA_DIRECTORY = "data/metadata"


def list_calls(repository: Repository, split: str) -> Iterator[Call]:
    """Yield the calls in which both speakers belong to `split`, by id modulo 4, and both speak."""
    names = [n for n in repository.list_directory(_METADATA_DIRECTORY) if n.endswith(".json")]
    paths = [f"{_METADATA_DIRECTORY}/{name}" for name in names]
    speakers_by_call = {}
    for name, path, content in zip(names, paths, repository.read_files(paths), strict=True):
        speaker_ids = _parse_speaker_ids(content, path)
        if all(_SPLIT_BY_REMAINDER[number % 4] == split for number in speaker_ids.values()):
            speakers = {role: f"bank{number}" for role, number in speaker_ids.items()}
            speakers_by_call[name.removesuffix(".json")] = speakers
    paths = [f"data/transcript/{call_id}.json" for call_id in speakers_by_call]
    transcripts = zip(speakers_by_call.items(), paths, repository.read_files(paths), strict=True)
    for (call_id, speakers), path, content in transcripts:
        turns, delays_ms = _parse_transcript(content, path, speakers)
        if len(delays_ms) == len(_ROLES):
            tracks = {f"data/audio/{role}/{call_id}.wav": delays_ms[role] for role in _ROLES}
            roles = {speaker: role.upper() for role, speaker in speakers.items()}
            build_audio = partial(_mix_tracks, repository, tracks)
            yield Call(f"{call_id}.wav", turns, roles, tuple(tracks), build_audio)


def _parse_speaker_ids(content: bytes, path: str) -> dict[str, int]:
    try:
        metadata = json.loads(content)
        return {role: int(metadata[role]["speaker_id"]) for role in _ROLES}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: invalid Harper Valley metadata: {error!r}") from None


def _parse_transcript(
    content: bytes, path: str, speakers: Mapping[str, str]
) -> tuple[list[Turn], dict[str, int]]:
    """Return the turns, and by role the time in ms at which its track starts in the call."""
    turns: list[Turn] = []
    delays_ms: dict[str, int] = {}
    try:
        for segment in json.loads(content):
            # Tags such as [noise] and <unk> are not words.
            if all(word.startswith(("[", "<")) for word in segment["human_transcript"].split()):
                continue
            role, onset_ms = segment["speaker_role"], segment["offset_ms"]
            end_ms = onset_ms + segment["duration_ms"]
            turns.append(Turn(onset_ms / 1000, end_ms / 1000, speakers[role]))
            delays_ms.setdefault(role, max(onset_ms - segment["start_ms"], 0))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: invalid Harper Valley transcript: {error!r}") from None
    return turns, delays_ms


def _mix_tracks(repository: Repository, delays_ms: Mapping[str, int]) -> bytes:
    """Return a 16-bit WAV file of the mean of the delayed tracks, which are keyed by path."""
    tracks = []
    for path, delay_ms in delays_ms.items():
        try:
            samples, rate = soundfile.read(io.BytesIO(repository.read_file(path)), dtype="float32")
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: not a WAV file: {error.error_string}") from None
        if rate != SAMPLE_RATE or samples.ndim != 1:
            raise InputError(f"{path}: expected one channel at {SAMPLE_RATE} Hz")
        tracks.append((delay_ms * SAMPLE_RATE // 1000, samples))
    mix = np.zeros(max(start + len(samples) for start, samples in tracks), np.float32)
    for start, samples in tracks:
        mix[start : start + len(samples)] += samples / len(tracks)
    buffer = io.BytesIO()
    soundfile.write(buffer, mix, SAMPLE_RATE, format="WAV", subtype="PCM_16")
    return buffer.getvalue()


HARPER_VALLEY = CallCorpus(
    Upstream(
        "https://github.com/cricketclub/gridspace-stanford-harper-valley",
        "0bd721e877c4a85d8c13ff837e68661ea6200a98",
        _METADATA_DIRECTORY,
    ),
    list_calls,
    audio_batch_size=20,
)
