"""Earnings-21, by Rev.com: splits, references and audio."""

import csv
from collections.abc import Iterator
from functools import partial

from floorholder.common.errors import InputError
from floorholder.formats.rttm import parse_turn
from floorholder.turns import Turn
from libs.corpora.calls import Call, CallCorpus
from libs.corpora.earnings_roles import derive_roles
from libs.corpora.repository import Repository, Upstream

DEV_IDS = (
    "4330115", "4344866", "4346923", "4360366", "4360674", "4360717", "4363614", "4364366",
    "4365948", "4367318", "4374910", "4375653", "4384683", "4384744", "4385072", "4385939",
    "4386541", "4387383", "4387865", "4389907", "4392809", "4394084", "4397800", "4397829",
)  # fmt: skip
# The corpus's rttms/README.md: these RTTMs were redone, and no longer match the transcripts.
_RELABELED_IDS = ("4341191", "4363614")
_RTTM_PATH = "earnings21/rttms/{}.rttm"
_TRANSCRIPT_PATH = "earnings21/transcripts/nlp_references/{}.nlp"


def list_calls(repository: Repository, split: str) -> Iterator[Call]:
    """`test` is Eval-10, `dev` is DEV_IDS, and `train` is the remaining calls."""
    test_ids = _read_call_ids(repository, "earnings21/eval10-file-metadata.csv")
    all_ids = _read_call_ids(repository, "earnings21/earnings21-file-metadata.csv")
    dev_ids = all_ids.intersection(DEV_IDS)
    call_ids = {"test": test_ids, "dev": dev_ids, "train": all_ids - test_ids - dev_ids}[split]
    for call_id in sorted(call_ids):
        turns = _read_turns(repository, _RTTM_PATH.format(call_id))
        words = []
        if call_id not in _RELABELED_IDS:
            path = _TRANSCRIPT_PATH.format(call_id)
            words = _read_columns(repository, path, "speaker", "token", delimiter="|")
        audio_path = f"earnings21/media/{call_id}.mp3"
        yield Call(
            f"{call_id}.mp3",
            turns,
            derive_roles(turns, words),
            source_paths=(audio_path,),
            build_audio=partial(repository.read_file, audio_path),
            scored_end=max(turn.end for turn in turns),
        )


def _read_call_ids(repository: Repository, path: str) -> set[str]:
    call_ids = {call_id for (call_id,) in _read_columns(repository, path, "file_id")}
    if invalid_ids := sorted(call_id for call_id in call_ids if not call_id.isdecimal()):
        raise InputError(f"{path}: file_id must be a number; got {invalid_ids[0]!r}")
    return call_ids


def _read_columns(
    repository: Repository, path: str, *columns: str, delimiter: str = ","
) -> list[tuple[str, ...]]:
    lines = repository.read_file(path).decode("utf-8-sig", errors="replace").splitlines()
    reader = csv.DictReader(lines, delimiter=delimiter, quoting=csv.QUOTE_NONE, restval="")
    if not set(columns) <= set(reader.fieldnames or ()):
        raise InputError(f"{path}: expected a header with the columns {', '.join(columns)}")
    return [tuple(row[column] for column in columns) for row in reader]


def _read_turns(repository: Repository, path: str) -> list[Turn]:
    lines = repository.read_file(path).decode(errors="replace").splitlines()
    try:
        turns = sorted(parse_turn(line.split()) for line in lines if line.strip())
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not turns:
        raise InputError(f"{path}: has no SPEAKER lines")
    return turns


EARNINGS21 = CallCorpus(
    Upstream(
        "https://github.com/revdotcom/speech-datasets",
        "c05ab6fd8b4b627d123c922a22a39e993dd37635",
        "earnings21",
    ),
    list_calls,
    audio_batch_size=1,
)
