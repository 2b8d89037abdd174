"""Each speaker's language, and the script in which Chinese is written."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from floorholder.common.arrays import FRAME_RATE, Ints
from floorholder.datatypes.words import Word

Probabilities = dict[str, float]

PROBE_FRAMES, WINDOW_FRAMES = 10 * FRAME_RATE, 30 * FRAME_RATE
MIN_SPEECH_FRAMES = 2 * FRAME_RATE
"""A speaker with less speech is assumed to speak the main language."""
CONFIDENT_PROBABILITY = 0.8
MIN_OWN_PROBABILITY, MIN_ODDS = 0.5, 10.0
"""A speaker gets a language of their own only with this probability, and at these odds against
every language found so far. An accent alone gives lower odds."""
_OPENCC_CONFIGS = {"zh": "t2s", "zh-cn": "t2s", "zh-tw": "s2tw", "zh-hk": "s2hk", "yue": "s2hk"}
_CHINESE_REGIONS = {"hans": "cn", "sg": "cn", "hant": "tw", "mo": "hk"}


def get_primary_subtag(tag: str) -> str:
    return tag.partition("-")[0]


def normalize_language_tag(tag: str) -> str:
    """The part of a lower-case tag that affects recognition: a region only for Chinese."""
    language, *subtags = tag.split("-")
    tags = (f"{language}-{_CHINESE_REGIONS.get(subtag, subtag)}" for subtag in subtags)
    return next((tag for tag in tags if tag in _OPENCC_CONFIGS), language)


def detect_speaker_languages(
    speaker_frames: Sequence[Ints], classify: Callable[[int, Ints, bool], Probabilities]
) -> list[str]:
    """A language for each speaker, given the frames of their speech.

    `classify(speaker, frames, pad)` runs the model. Each speaker gets a short probe, which costs a
    quarter of a padded window, and then a whole window unless the probe agrees with a confident
    main language. That is the language with the most probability, weighted by speech. A speaker
    joins a language that is already in use, unless the evidence for another is strong.
    """
    frame_counts = [len(frames) for frames in speaker_frames]
    min_frames = min(MIN_SPEECH_FRAMES, max(frame_counts))

    def classify_excerpt(speaker: int, length: int) -> Probabilities:
        """From the middle, as a recording may open with a jingle or a greeting."""
        start = max(frame_counts[speaker] - length, 0) // 2
        frames = speaker_frames[speaker][start : start + length]
        return classify(speaker, frames, length == WINDOW_FRAMES)

    def find_main_language() -> str:
        totals: dict[str, float] = defaultdict(float)
        for speaker, row in probabilities.items():
            for language, probability in row.items():
                totals[language] += probability * frame_counts[speaker]
        return max(totals, key=totals.__getitem__)

    speakers = [speaker for speaker, count in enumerate(frame_counts) if count >= min_frames]
    probabilities = {speaker: classify_excerpt(speaker, PROBE_FRAMES) for speaker in speakers}
    main_language = find_main_language()
    is_confident = any(
        row[main_language] >= CONFIDENT_PROBABILITY for row in probabilities.values()
    )
    for speaker, row in probabilities.items():
        if not is_confident or row[main_language] < max(row.values()):
            probabilities[speaker] = classify_excerpt(speaker, WINDOW_FRAMES)
    used_languages = [find_main_language()]
    languages = used_languages * len(speaker_frames)
    for speaker in sorted(probabilities, key=lambda speaker: -frame_counts[speaker]):
        row = probabilities[speaker]
        best, best_used = max(row, key=row.__getitem__), max(used_languages, key=row.__getitem__)
        is_distinct = row[best] >= max(MIN_OWN_PROBABILITY, MIN_ODDS * row[best_used])
        languages[speaker] = best if is_distinct else best_used
        used_languages.append(languages[speaker])
    return languages


def convert_script(phrase: list[Word], tag: str) -> list[Word]:
    """Write Chinese in the script of `tag`. Whisper chooses one at random in each window."""
    if tag not in _OPENCC_CONFIGS:
        return phrase
    converter, texts = _load_converter(_OPENCC_CONFIGS[tag]), [word.text for word in phrase]
    # A character's conversion depends on its neighbors, so the phrase is converted as a whole.
    converted, offsets = converter.convert("".join(texts)), [0, *accumulate(map(len, texts))]
    if len(converted) == offsets[-1]:
        texts = [converted[start:end] for start, end in pairwise(offsets)]
    else:
        texts = list(map(converter.convert, texts))
    return [word._replace(text=text) for word, text in zip(phrase, texts, strict=True)]


@cache
def _load_converter(config: str) -> Any:
    from opencc import OpenCC

    return OpenCC(config)
