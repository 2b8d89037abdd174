"""What `--data` names: an audio file, a directory, a Kaldi data directory or a NeMo manifest."""

import logging
from dataclasses import dataclass
from pathlib import Path

from floorholder.audio.discovery import MEDIA_SUFFIXES, find_recordings, walk_files
from floorholder.common.errors import InputError, format_truncated_list
from floorholder.common.hashing import compute_digest, compute_file_digest
from floorholder.formats.rttm import read_rttm
from floorholder.formats.text import read_text
from floorholder.formats.uem import read_uem
from libs.corpora.corpus import (
    LABEL_FILES,
    Corpus,
    find_label_files,
    format_labels,
    is_corpus,
    read_labels,
)
from libs.corpora.nemo import NemoManifest, is_manifest
from libs.corpora.per_recording_labels import find_recording_label_files, read_recording_labels
from libs.kaldi import data_directory
from libs.kaldi.data_directory import Entry, Segment

logger = logging.getLogger(__name__)


@dataclass
class Source:
    """The parsed `--data`. Each recording is a file, or a wav.scp command that prints one."""

    audio: dict[str, Path | Entry]
    segments: dict[str, Segment] | None = None


def read_source(path: Path, allow_pipes: bool) -> Source:
    if is_manifest(path):
        manifest = NemoManifest(path)
        return Source({**manifest.audio}, manifest.get_segments())
    if not path.is_dir():
        return Source({**find_recordings([path])})
    if not (path / "wav.scp").exists():
        audio_directory = _get_audio_directory(path)
        audio = find_recordings([audio_directory])
        if audio_directory != path and (
            ignored_files := [
                f for f in _list_media_files(path) if not f.is_relative_to(audio_directory)
            ]
        ):
            logger.warning(
                "%s is a corpus, so only audio/ is read, and not %s", path, ignored_files[0]
            )
        return Source({**audio})

    files: dict[str, Path | Entry] = {}
    for name, entry in data_directory.read_wav_scp(path).items():
        if (is_pipe := entry.value.endswith("|")) and not allow_pipes:
            raise InputError(
                f"{entry.location}: this is a command; --allow-pipes true would run it"
            )
        files[name] = entry if is_pipe else data_directory.resolve_entry_path(entry, path)
    if not (path / "segments").exists():
        return Source(files)
    return Source(files, data_directory.read_segments(path / "segments", files))


def format_source_labels(path: Path) -> dict[str, str]:
    """Return the text of each corpus label file. Parse errors name the user's original file."""
    if is_manifest(path):
        manifest = NemoManifest(path)
        counts = data_directory.format_table(manifest.get_speaker_counts())
        texts = {**format_labels(manifest.read_labels()), "reco2num_spk": counts}
    elif path.is_dir():
        files = find_label_files(path)
        read_labels(path, files)
        has_combined_labels = "ref.rttm" in files or (path / "wav.scp").exists()
        texts = {} if has_combined_labels else format_labels(_read_per_recording_labels(path))
        texts |= {name: read_text(file) for name, file in files.items()}
    else:
        return {}
    return {name: text for name, text in texts.items() if text}


def _read_per_recording_labels(directory: Path) -> Corpus:
    files = list(walk_files(directory))
    if not any(file.suffix.lower() == ".rttm" for file in files):
        return Corpus()
    audio = find_recordings([_get_audio_directory(directory)])
    rttms, uems = (find_recording_label_files(files, audio, suffix) for suffix in (".rttm", ".uem"))
    if rttms:
        logger.info(
            "the reference is in %s",
            format_truncated_list(sorted({f.parent for f in rttms.values()})),
        )
    return Corpus(
        reference={
            name: read_recording_labels(name, file, read_rttm) for name, file in rttms.items()
        },
        uem={name: read_recording_labels(name, file, read_uem) for name, file in uems.items()},
    )


def compute_listing_digest(path: Path) -> str:
    """Return a digest of the list of recordings, without opening any audio."""
    if is_manifest(path) and path.exists():
        return compute_file_digest(path)
    if (path / "wav.scp").exists():
        tables = (path / "wav.scp", path / "segments")
        return compute_digest([table.exists() and compute_file_digest(table) for table in tables])
    return compute_digest(
        [str(file) for file in _list_media_files(_get_audio_directory(path))]
        if path.is_dir()
        else []
    )


def _get_audio_directory(directory: Path) -> Path:
    """Return `directory`/audio for a labelled corpus, and otherwise `directory`."""
    is_labeled = is_corpus(directory) and any((directory / name).exists() for name in LABEL_FILES)
    return directory / "audio" if is_labeled else directory


def _list_media_files(directory: Path) -> list[Path]:
    return [file for file in walk_files(directory) if MEDIA_SUFFIXES.fullmatch(file.suffix)]
