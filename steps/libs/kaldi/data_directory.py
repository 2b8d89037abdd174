"""Kaldi data directories: read loosely, written and validated by Kaldi's rules."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from floorholder.common.errors import InputError
from floorholder.formats.text import parse_seconds, read_lines, sanitize_field


class Entry(NamedTuple):
    """A table line's value, and its `file:line` for error messages."""

    value: str
    location: str


class Segment(NamedTuple):
    """An utterance's time span. An infinite `end` is Kaldi's -1, the end of the recording."""

    recording: str
    start: float
    end: float


def read_table(path: Path) -> dict[str, Entry]:
    """Lines of `<key> <value>`, in the file's order."""
    table: dict[str, Entry] = {}
    for line_number, line in read_lines(path):
        key, *rest = line.split(maxsplit=1)
        key = sanitize_field(key)
        if not rest:
            raise InputError(f"{path}:{line_number}: nothing follows {key}")
        if key in table:
            raise InputError(f"{path}:{line_number}: {key} is already at {table[key].location}")
        table[key] = Entry(rest[0], f"{path}:{line_number}")
    return table


def read_wav_scp(directory: Path) -> dict[str, Entry]:
    """Read wav.scp. Its ids must be valid file names, as outputs are named after them."""
    entries = read_table(directory / "wav.scp")
    if not entries:
        raise InputError(f"{directory / 'wav.scp'}: lists no recordings")
    ids_by_casefold: dict[str, str] = {}
    for name, entry in entries.items():
        if "/" in name or "\0" in name or name.startswith(".") or len(name.encode()) > 200:
            raise InputError(f"{entry.location}: the id {name} cannot be a file's name")
        if (other := ids_by_casefold.setdefault(name.casefold(), name)) != name:
            raise InputError(f"{entry.location}: the ids {other} and {name} differ only in case")
    return entries


def read_segments(path: Path, recordings: Mapping[str, object]) -> dict[str, Segment]:
    segments = {}
    for utterance, (value, location) in read_table(path).items():
        fields = value.split()
        if len(fields) != 3:
            raise InputError(f"{location}: expected '<utterance> <recording> <start> <end>'")
        fields[0] = sanitize_field(fields[0])
        if fields[0] not in recordings:
            raise InputError(f"{location}: recording {fields[0]} is not in wav.scp")
        try:
            start = parse_seconds(fields[1], "start")
            is_open_ended = re.fullmatch(r"-1(\.0*)?", fields[2])
            end = math.inf if is_open_ended else parse_seconds(fields[2], "end")
        except ValueError as error:
            raise InputError(f"{location}: {error}") from None
        if end <= start:
            raise InputError(f"{location}: end {fields[2]} is not after start {fields[1]}")
        segments[utterance] = Segment(fields[0], start, end)
    return segments


def resolve_entry_path(entry: Entry, directory: Path) -> Path:
    """Resolve the path in `entry`, which is from a table in `directory`."""
    if entry.value.startswith("/"):
        return Path(entry.value)
    # Kaldi resolves against the working directory, which is usually the parent of data/.
    candidates = [base / entry.value for base in (Path.cwd(), directory.parent.parent, directory)]
    first, *others = [candidate for candidate in candidates if candidate.exists()] or candidates[:1]
    if other := next((candidate for candidate in others if not candidate.samefile(first)), None):
        raise InputError(f"{entry.location}: this may be {first} or {other}; give its whole path")
    return first


def format_table(table: Mapping[str, object]) -> str:
    """Lines in byte order, which for UTF-8 is the order of code points."""
    return "".join(f"{key} {table[key]}\n" for key in sorted(table))


def format_data_dir(
    audio: Mapping[str, Path], segments: Mapping[str, Segment] | None, speakers: Mapping[str, str]
) -> dict[str, str]:
    """The text of each file, by name. `speakers` is utt2spk."""
    texts = {
        "wav.scp": format_table(audio),
        "utt2spk": format_table(speakers),
        "spk2utt": format_table(_build_spk2utt(speakers)),
    }
    if segments is not None:
        segment_table = {
            key: f"{s.recording} {s.start:.3f} {s.end:.3f}" for key, s in segments.items()
        }
        texts["segments"] = format_table(segment_table)
    return texts


def _build_spk2utt(speakers: Mapping[str, str]) -> dict[str, str]:
    utterances = defaultdict(list)
    for utterance in sorted(speakers):
        utterances[speakers[utterance]].append(utterance)
    return {speaker: " ".join(names) for speaker, names in utterances.items()}


def validate_data_dir(directory: Path) -> None:
    """Raise InputError at the first violation of Kaldi's rules for a data directory."""
    recordings = utterances = _read_strict_table(directory / "wav.scp")
    if (directory / "segments").exists():
        utterances = _read_strict_table(directory / "segments")
        segments = read_segments(directory / "segments", recordings)
        for name, segment in segments.items():
            if segment.end == math.inf:
                raise InputError(f"{utterances[name].location}: the end must be a time, not -1")
        used = {segment.recording for segment in segments.values()}
        if unused := sorted(recordings.keys() - used):
            raise InputError(f"{recordings[unused[0]].location}: {unused[0]} has no segment")

    speakers, previous = {}, ""
    for name, (speaker, location) in _read_table_with_keys(
        directory / "utt2spk", utterances
    ).items():
        if len(speaker.split()) != 1:
            raise InputError(f"{location}: expected '<utterance> <speaker>'")
        if speaker < previous:
            raise InputError(f"{location}: not sorted by speaker; start each id with its speaker's")
        speakers[name] = previous = speaker
    expected = _build_spk2utt(speakers)
    for speaker, (names, location) in _read_table_with_keys(
        directory / "spk2utt", expected
    ).items():
        if names.split() != expected[speaker].split():
            raise InputError(f"{location}: these are not {speaker}'s utterances in utt2spk")

    optional = dict.fromkeys(["feats.scp", "utt2dur", "utt2num_frames"], utterances)
    for name, keys in (optional | {"reco2dur": recordings}).items():
        if (directory / name).exists():
            _read_table_with_keys(directory / name, keys)


def _read_strict_table(path: Path) -> dict[str, Entry]:
    table = read_table(path)
    content = path.read_bytes()
    if not table:
        raise InputError(f"{path}: empty")
    if b"\r" in content or content.startswith(b"\xef\xbb\xbf"):
        raise InputError(f"{path}: has Windows line ends or a byte order mark")
    if content.count(b"\n") != len(table) or not content.endswith(b"\n"):
        raise InputError(f"{path}: has a blank line, or does not end in a newline")
    for key, expected_key in zip(table, sorted(table), strict=True):
        if key != expected_key:
            raise InputError(
                f"{table[key].location}: not sorted; {expected_key} comes before {key}"
            )
    return table


def _read_table_with_keys(path: Path, keys: Mapping[str, object]) -> dict[str, Entry]:
    table = _read_strict_table(path)
    if missing := sorted(keys.keys() - table.keys()):
        raise InputError(f"{path}: {missing[0]} is missing")
    if extra := sorted(table.keys() - keys.keys()):
        raise InputError(f"{table[extra[0]].location}: {extra[0]} is in no other file")
    return table
