import numpy as np
import pytest

from floorholder.datatypes.words import Word, join_words
from floorholder.transcripts.languages import (
    convert_script,
    detect_speaker_languages,
    normalize_language_tag,
)

ENGLISH, SPANISH, ACCENTED = (
    {"en": 0.99, "es": 0.01},
    {"en": 0.02, "es": 0.98},
    {"en": 0.2, "es": 0.8},
)


@pytest.mark.parametrize(
    ("seconds", "probe", "window", "expected", "window_count"),
    [
        (20, ENGLISH, None, "en", 0),
        (20, SPANISH, SPANISH, "es", 1),
        (20, SPANISH, ACCENTED, "en", 1),
        (1, SPANISH, SPANISH, "en", 0),
    ],
)
def test_a_second_language_needs_strong_evidence(seconds, probe, window, expected, window_count):
    padded_flags = []

    def classify_frames(speaker, frames, pad):
        padded_flags.append(pad)
        return ENGLISH if speaker == 0 else window if pad else probe

    frames = [np.arange(6000), np.arange(100 * seconds)]
    assert detect_speaker_languages(frames, classify_frames) == ["en", expected]
    assert sum(padded_flags) == window_count


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("zh-tw", "後來頭髮很長"),
        ("zh-hant", "後來頭髮很長"),
        ("zh-cn", "后来头发很长"),
        ("zh", "后来头发很长"),
    ],
)
def test_chinese_is_written_in_one_script(tag, expected):
    phrase = [Word(text, n, n + 1) for n, text in enumerate(["后來", "头", "发", "很長"])]
    converted = convert_script(phrase, normalize_language_tag(tag))
    assert join_words(converted) == expected and converted[2] == (expected[3], 2, 3, True)


def test_japanese_keeps_its_characters():
    assert convert_script([Word("時間", 0, 1)], normalize_language_tag("ja-jp"))[0].text == "時間"
