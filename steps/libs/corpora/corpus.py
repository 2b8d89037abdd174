"""A corpus directory: audio/, and optionally ref.rttm, ref.uem, roles.tsv and sources.tsv."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from floorholder.common.arrays import SAMPLE_RATE, Floats
from floorholder.common.errors import InputError
from floorholder.datatypes.spans import Span
from floorholder.formats.rttm import format_rttm, read_rttm
from floorholder.formats.tables import format_roles, format_tsv, read_roles, read_sources
from floorholder.formats.text import atomic_write, write_text
from floorholder.formats.uem import format_uem, read_uem
from floorholder.turns import Turn

LABEL_FILES = ("ref.rttm", "ref.uem", "roles.tsv", "sources.tsv")
# Other names that Kaldi's and ESPnet's recipes give to the labels.
KALDI_LABELS = {"rttm.annotation": "ref.rttm", "rttm": "ref.rttm", "uem": "ref.uem"}
AUDIO_FORMATS: dict[str, dict[str, object]] = {
    "flac": {"format": "FLAC", "subtype": "PCM_16"},
    "wav": {"format": "WAV", "subtype": "PCM_16"},
    "opus": {"format": "OGG", "subtype": "OPUS", "compression_level": 0.93},  # 23 kbit/s
}
_MAX_FLAC_CHANNELS = 8


@dataclass
class Corpus:
    """Each field is keyed by recording id, and is empty if its file is absent."""

    audio: dict[str, Path] = field(default_factory=dict)
    reference: dict[str, list[Turn]] = field(default_factory=dict)
    uem: dict[str, list[Span]] = field(default_factory=dict)
    roles: dict[str, dict[str, str]] = field(default_factory=dict)
    # The meeting whose timeline a recording follows. Excerpts of one meeting are not independent.
    sources: dict[str, str] = field(default_factory=dict)


def is_corpus(directory: Path) -> bool:
    return (directory / "audio").is_dir()


def read_corpus(directory: Path) -> Corpus:
    from floorholder.audio.discovery import find_recordings  # most stages need no decoder

    return replace(read_labels(directory), audio=find_recordings([directory / "audio"]))


def find_label_files(directory: Path) -> dict[str, Path]:
    """Return the label files that exist, keyed by their names in LABEL_FILES."""
    label_files = {name: directory / name for name in LABEL_FILES if (directory / name).is_file()}
    for kaldi_name, name in KALDI_LABELS.items() if (directory / "wav.scp").exists() else ():
        if (directory / kaldi_name).is_file():
            label_files.setdefault(name, directory / kaldi_name)
    return label_files


def read_labels(directory: Path, files: Mapping[str, Path] | None = None) -> Corpus:
    """Read every field but `audio`. `files` overrides the paths of the label files."""

    def read_optional[T](name: str, read: Callable[[Path], dict[str, T]]) -> dict[str, T]:
        path = (files or {}).get(name, directory / name)
        return read(path) if path.exists() else {}

    return Corpus(
        reference=read_optional("ref.rttm", read_rttm),
        uem=read_optional("ref.uem", read_uem),
        roles=read_optional("roles.tsv", read_roles),
        sources=read_optional("sources.tsv", read_sources),
    )


def format_labels(corpus: Corpus) -> dict[str, str]:
    """The text of each label file, which is empty if the corpus has nothing for it."""
    sources = format_tsv(("recording", "source"), sorted(corpus.sources.items()))
    return {
        "ref.rttm": "".join(format_rttm(*item) for item in sorted(corpus.reference.items())),
        "ref.uem": "".join(format_uem(*item) for item in sorted(corpus.uem.items())),
        "roles.tsv": format_roles(corpus.roles) if corpus.roles else "",
        "sources.tsv": sources if corpus.sources else "",
    }


def write_labels(directory: Path, corpus: Corpus) -> None:
    """Write every field but `audio`. The file of an empty field is deleted."""
    for name, text in format_labels(corpus).items():
        if text:
            write_text(directory / name, text)
        else:
            (directory / name).unlink(missing_ok=True)


def write_audio(directory: Path, recording: str, samples: Floats, audio_format: str) -> Path:
    """Store samples [channels, N] in the corpus `directory`, in one of AUDIO_FORMATS."""
    import soundfile  # of the recipe extra, which reading a corpus does not need

    path = directory / "audio" / f"{recording}.{audio_format}"
    if audio_format == "flac" and len(samples) > _MAX_FLAC_CHANNELS:
        raise InputError(f"{path}: FLAC holds at most {_MAX_FLAC_CHANNELS} channels; choose wav")
    frames = np.ascontiguousarray(samples.T)
    with atomic_write(path) as file:
        soundfile.write(file, frames, SAMPLE_RATE, **AUDIO_FORMATS[audio_format])
    return path
