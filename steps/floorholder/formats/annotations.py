"""Annotated turns, from an RTTM, a TextGrid or an EAF file."""

import re
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_SECONDS
from floorholder.datatypes.spans import merge_spans
from floorholder.datatypes.words import cut_words
from floorholder.formats.eaf import read_eaf
from floorholder.formats.rttm import read_rttm
from floorholder.formats.textgrid import NON_SPEAKER_TIERS, Interval, read_textgrid
from floorholder.turns import Turn

TIER_SUFFIXES = (".textgrid", ".eaf")
"""Such a file is of one recording, and does not say which."""
WORDLESS_LABEL = "speech"
_ESCAPE_PREFIX = "Speaker: "
# The report saves the first kind. A plain RTTM comes last: beside the others it is our own output.
ANNOTATION_SUFFIXES = (".corrections.rttm", *TIER_SUFFIXES, ".rttm")
# A tier with one of these names is shared: each of its labels names a speaker.
_SHARED_TIERS = {"speaker", "speakers", "default"}
# FAVE and MFA give each speaker a tier for each of these, the coarsest first.
_LEVELS = ("utterance", "word", "phone")
_ALIGNED = re.compile(rf"(?:(.+?)\s+-\s+)?({'|'.join(_LEVELS)})s?", re.IGNORECASE)
_PAUSE = re.compile(r"sp|sil|<eps>|<sil>|\{(NS|LG|CG|BR|LS|SL)\}")


def read_annotation(path: Path, recording: str) -> list[Turn]:
    """The turns of an RTTM, TextGrid or EAF file. RTTM lines of other recordings are left out."""
    if path.suffix.lower() not in TIER_SUFFIXES:
        return read_rttm(path).get(recording, [])
    return [turn for turn, _ in read_labeled_turns(path)]


def read_labeled_turns(path: Path) -> list[tuple[Turn, str]]:
    """Each turn of a TextGrid or an EAF with its words, or with "" if its label is not words.

    Labels are codes, such as `x`, unless one of them has several words or is WORDLESS_LABEL.
    """
    tiers = read_textgrid(path) if path.suffix.lower() == ".textgrid" else read_eaf(path)
    labeled, has_words = [], False
    for tier, intervals in _select_speaker_tiers(tiers):
        labels = [label for _, _, label in intervals]
        is_shared = tier.lower() in _SHARED_TIERS and WORDLESS_LABEL not in labels
        has_words |= not is_shared and any(
            label == WORDLESS_LABEL or len(cut_words(label, 0, 0)) > 1 for label in labels
        )
        if _is_reserved(unescaped := tier.removeprefix(_ESCAPE_PREFIX)):
            tier = unescaped
        for start, end, label in intervals:
            if not (speaker := " ".join((label if is_shared else tier).split())):
                raise InputError(f"{path}: no speaker is named at {start:g} s of tier {tier!r}")
            if not -1 < start <= end <= MAX_SECONDS:
                raise InputError(f"{path}: tier {tier!r} has a turn from {start:g} to {end:g} s")
            text = "" if is_shared or label == WORDLESS_LABEL else " ".join(label.split())
            labeled.append((Turn(start, end, speaker), text))
    return sorted((turn, text if has_words else "") for turn, text in labeled)


def format_tier_name(speaker: str) -> str:
    """A name with a special meaning for a tier, such as `default` or `notes`, gets a prefix."""
    return _ESCAPE_PREFIX + speaker if _is_reserved(speaker) else speaker


def _is_reserved(name: str) -> bool:
    name = name.removeprefix(_ESCAPE_PREFIX)
    return name.lower() in _SHARED_TIERS | NON_SPEAKER_TIERS or bool(_ALIGNED.fullmatch(name))


def _select_speaker_tiers(
    tiers: list[tuple[str, list[Interval]]],
) -> list[tuple[str, list[Interval]]]:
    """The tiers that hold turns. A forced aligner's become one for each speaker."""
    speaker_tiers = []
    aligned: dict[str, list[tuple[int, list[Interval]]]] = {}
    for name, intervals in tiers:
        if not name.startswith(_ESCAPE_PREFIX) and (match := _ALIGNED.fullmatch(name.strip())):
            if spoken := [row for row in intervals if not _PAUSE.fullmatch(row[2].strip())]:
                level = _LEVELS.index(match[2].lower())
                aligned.setdefault(match[1] or "", []).append((level, spoken))
        elif name.lower() not in NON_SPEAKER_TIERS:
            speaker_tiers.append((name, intervals))
    if any(intervals for _, intervals in speaker_tiers):
        aligned.pop("", None)  # these are the words of those speakers
    for name, levels in aligned.items():
        spans = merge_spans(interval[:2] for interval in min(levels)[1])
        speaker_tiers.append((name or "speaker1", [(*span, WORDLESS_LABEL) for span in spans]))
    return speaker_tiers
