"""From cues as they are displayed to words as they were spoken: each once, and without labels.

Every rule that removes text needs evidence from the whole file, never from one cue.
"""

import re
from collections import Counter
from itertools import groupby, pairwise

from floorholder.datatypes.words import Segment, Word, cut_words, join_tokens
from floorholder.formats.subtitles import DASH, LABEL, Cue, distribute_cue_time
from floorholder.transcripts.speaker_labels import is_generic

MAX_ROLLING_GAP = 0.25
"""Seconds between two cues, of which the second may still show the first's text."""
MIN_GROWING_IN_FILE, MIN_GROWING_IN_RUN = 2, 3
"""Rolling captions have at least this many cues that add to the previous cue's text."""
MIN_LABELED_PROPORTION = 0.9
MAX_NAME_WORDS = 8
_CHANGE_MARK = re.compile(r"(?<!\S)>>+|\[SPEAKER_TURN\]")
_INLINE_DASH = re.compile(rf"(?<=[.?!\u2026)\]]) +(?={DASH.pattern}\S)")


def convert_cues_to_segments(cues: list[Cue]) -> list[Segment]:
    cues = _unroll_cues(_merge_highlights(cues))
    names = _find_names(cues)
    segments = []
    for cue in cues:
        for part in _split_cue(cue, names):
            text = part.text if part.speaker else _CHANGE_MARK.sub("", part.text)
            words = cut_words(
                join_tokens(text.split("\n")), part.start, part.end, _list_pieces(cue)
            )
            segments.append(Segment(words, label=part.speaker))
    return segments


def _list_pieces(cue: Cue) -> list[Word]:
    """The text between each two of a cue's timestamps."""
    marks = [(0, cue.start), *cue.stamps, (len(cue.text), cue.end)] if cue.stamps else []
    return [Word(cue.text[i:j], start, max(start, end)) for (i, start), (j, end) in pairwise(marks)]


def _merge_highlights(cues: list[Cue]) -> list[Cue]:
    """Cues that repeat one text with each word emphasized in turn become one, with timestamps."""
    groups: list[list[Cue]] = []
    emphasis_end = 0
    for cue in cues:
        previous = groups[-1][-1] if groups else None
        is_repeat = previous and previous.text.split() == cue.text.split()
        # A cue without emphasis fills a pause between two words.
        advances = cue.emphasis[1] > emphasis_end if cue.emphasis else emphasis_end > 0
        if previous and is_repeat and previous.start <= cue.start and advances and not cue.stamps:
            groups[-1].append(cue)
        else:
            groups.append([cue])
            emphasis_end = 0
        if cue.emphasis and not cue.stamps:
            emphasis_end = cue.emphasis[1]
    if not any(sum(bool(cue.emphasis) for cue in group) > 1 for group in groups):
        return cues
    merged = []
    for group in groups:
        stamps: list[tuple[int, float]] = []
        for cue in group:
            if cue.emphasis:
                offset = max(cue.emphasis[0], stamps[-1][0] if stamps else 0)
                stamps += [(offset, cue.start), (cue.emphasis[1], cue.end)]
        first = group[0]
        merged.append(
            first._replace(end=group[-1].end, stamps=tuple(stamps)) if group[1:] else first
        )
    return merged


def _unroll_cues(cues: list[Cue]) -> list[Cue]:
    """Where captions roll, remove from each cue the text that it repeats from the previous one.

    A whole file rolls if most of its cues repeat text, and these have word timestamps or follow
    one another. In any other file, only a long run of growing cues rolls.
    """
    lengths = [0, *(_measure_repeated_prefix(*pair) for pair in pairwise(cues))][: len(cues)]
    is_growing = [bool(n and cue.text[n:].strip()) for cue, n in zip(cues, lengths, strict=True)]
    has_stamps = any(n and cue.stamps for cue, n in zip(cues, lengths[1:], strict=False))
    repeat_count = sum(map(bool, lengths))
    has_chain = any(a and b for a, b in pairwise(lengths))
    is_rolling = has_stamps or (has_chain and sum(is_growing) >= MIN_GROWING_IN_FILE)
    if not (is_rolling and 2 * repeat_count > len(cues) - has_stamps):
        for _, group in groupby(range(len(cues)), key=[n > 0 for n in lengths].__getitem__):
            run = list(group)
            if sum(is_growing[index] for index in run) < MIN_GROWING_IN_RUN:
                lengths[run[0] : run[-1] + 1] = [0] * len(run)
    return [
        cue._replace(text=cue.text[n:], stamps=tuple((i - n, t) for i, t in cue.stamps if i >= n))
        for cue, n in zip(cues, lengths, strict=True)
    ]


def _measure_repeated_prefix(previous: Cue, cue: Cue) -> int:
    """The number of the cue's first characters that are the last lines of the previous cue."""
    is_late = cue.start - previous.end > MAX_ROLLING_GAP and "\n" not in cue.text.strip()
    if is_late or cue.speaker != previous.speaker:
        return 0
    lines, words = previous.text.split("\n"), list(re.finditer(r"\S+", cue.text))
    for first in range(len(lines)):
        repeated = " ".join(lines[first:]).split()
        if repeated and repeated == [word[0] for word in words[: len(repeated)]]:
            length = words[len(repeated) - 1].end()
            if not (cue.stamps and cue.stamps[0][0] < length):  # text with timestamps is new
                return length
    return 0


def _find_names(cues: list[Cue]) -> set[str]:
    """The texts before a colon that are speakers' labels."""
    texts = [cue.text.strip() for cue in cues if cue.text.strip() and not cue.speaker]
    matches = [match for text in texts if (match := LABEL.match(text))]
    # A later line starts with a label only after the end of a sentence, or with a dash.
    later_matches = [
        match
        for text in texts
        for previous, line in pairwise(text.split("\n"))
        if (match := LABEL.match(line)) and _may_change_speaker(previous, line)
    ]
    names = {
        _get_name(m) for m in matches + later_matches if m["boxed"] or is_generic(_get_name(m))
    }
    plain_names = [_get_name(match) for match in matches if match["plain"]]
    counts = Counter(name for name in plain_names if len(name.split()) <= MAX_NAME_WORDS)
    labeled_count = counts.total()
    later_counts = Counter(map(_get_name, later_matches))
    for match in later_matches:  # a name that starts no cue needs a dash, or most of the cues
        is_frequent = 2 * later_counts[name := _get_name(match)] > len(texts)
        if name in counts or (_is_capitalized(name) and (is_frequent or DASH.match(match[0]))):
            counts[name] += 1
    capitalized = {name for name in counts if _is_capitalized(name)}
    recurring = {name for name in counts if counts[name] > 1}
    if len(texts) > 1 and labeled_count == len(texts):
        short = {name for name in plain_names if len(name.split()) <= 3}
        return names | recurring | short | (capitalized & set(plain_names))
    if len(texts) > 1 and labeled_count >= MIN_LABELED_PROPORTION * len(texts):
        return names | recurring | (capitalized & set(plain_names))
    if labeled_count > max(1, len(texts) / 2):
        return names | recurring
    # Some files name a speaker only where the speaker changes.
    return names | (recurring & capitalized if len(recurring & capitalized) > 1 else set())


def _is_capitalized(name: str) -> bool:
    return not any(word.islower() for word in name.split())


def _get_name(match: re.Match[str]) -> str:
    return " ".join((match["boxed"] or match["bare"] or match["plain"]).split())


def _may_change_speaker(previous_line: str, line: str) -> bool:
    ends_sentence = Word(previous_line.strip(), 0, 0).ends_sentence
    has_label = bool(LABEL.match(previous_line)) and line[:1].isupper()
    return ends_sentence or has_label or bool(DASH.match(line)) or line.startswith((">>", "["))


def _split_cue(cue: Cue, names: set[str]) -> list[Cue]:
    """The cue without its labels and dialogue dashes, split at each line that has one."""
    text = cue.text.strip()
    if cue.speaker:
        return [cue._replace(text=text)]
    has_dashes = bool(DASH.match(text))
    lines = (_INLINE_DASH.sub("\n", text) if has_dashes else text).split("\n")
    parts = [cue._replace(text="")]
    for previous, line in pairwise(["", *lines]):
        label, dash = LABEL.match(line), DASH.match(line)
        if label and _get_name(label) in names:
            parts.append(cue._replace(text=line[label.end() :], speaker=_get_name(label)))
        # Some styles mark only the second speaker.
        elif dash and (
            has_dashes or (Word(previous, 0, 0).ends_sentence and not parts[-1].speaker)
        ):
            parts.append(cue._replace(text=line[dash.end() :]))
        else:
            parts[-1] = parts[-1]._replace(text=f"{parts[-1].text}\n{line}")
    return distribute_cue_time([part for part in parts if part.text.strip()] or parts[:1], *cue[:2])
