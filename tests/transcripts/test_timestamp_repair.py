"""Each defect is put into the words of a known conversation, which must come back as they were."""

import numpy as np
import pytest

from conversation import make_diarization
from floorholder.transcripts.reading import parse_transcript
from floorholder.transcripts.speaker_assignment import attribute_transcript

STARTS = [7, 13, 20, 26, 33, 40, 47, 53, 95, 101, 108]  # nobody speaks from 60 to 90 s
TURNS = [(start, start + 5, "AB"[n % 2]) for n, start in enumerate(STARTS)]
SENTENCES = [
    [
        (f"{speaker}{start}w{n}{'.' * (n == 9)}", start + n / 2, start + n / 2 + 0.5)
        for n in range(10)
    ]
    for start, _, speaker in TURNS
]
WORDS = [word for sentence in SENTENCES for word in sentence]


def make_segment(words, times=None):
    entries = [{"word": f" {word}", "start": a, "end": b} for word, a, b in words]
    start, end = times or (words[0][1], words[-1][2])
    return {"start": start, "end": end, "words": entries}


def make_untimed_segment(words):
    return {"start": words[0][1], "end": words[-1][2], "text": " ".join(w[0] for w in words)}


def shift_words(words, seconds):
    return [(word, a + seconds, b + seconds) for word, a, b in words]


def repair_and_attribute(entries, **fields):
    diarization = attribute_transcript(
        make_diarization(TURNS, 150, **fields), parse_transcript(entries, "t"), "t"
    )
    return [(w.text.strip(), w.start, s.speaker) for s in diarization.segments for w in s.words]


def assert_clean(actual, tolerance=0.3):
    assert [(word, speaker) for word, _, speaker in actual] == [
        (word, word[0]) for word, _, _ in WORDS
    ]
    np.testing.assert_allclose([w[1] for w in actual], [w[1] for w in WORDS], atol=tolerance)


def replace_sentence(number, *others):
    entries = list(map(make_segment, SENTENCES))
    return [*entries[:number], *others, *entries[number + 1 :]]


def wrap_times(period):
    return [make_segment([(word, a % period, a % period + b - a) for word, a, b in WORDS])]


THIRD = SENTENCES[2]
DEFECTS = {
    "tokens that omit silence": (
        "into their segments",
        [
            make_segment(shift_words(s, 5 * n - s[0][1]), (s[0][1], s[-1][2]))
            for n, s in enumerate(SENTENCES)
        ],
    ),
    "a clock of 30 s": ("clock restarts", wrap_times(30)),
    "a clock of 60 s": ("clock restarts", wrap_times(60)),
    "cues in parts": (
        "clock restarts",
        [
            make_untimed_segment(shift_words(s, -60 * (s[0][1] > 60) - 30 * (s[0][1] > 60)))
            for s in SENTENCES
        ],
    ),
    "late words": (
        "outlier",
        replace_sentence(2, make_segment(THIRD[:3] + shift_words(THIRD[3:6], 51) + THIRD[6:])),
    ),
    "early words": (
        "outlier",
        replace_sentence(2, make_segment(THIRD[:8] + shift_words(THIRD[8:], -20))),
    ),
    "a late segment": ("outlier", replace_sentence(2, make_segment(shift_words(THIRD, 51)))),
    "a little late": (
        "outlier",
        replace_sentence(2, make_segment(THIRD[:3] + shift_words(THIRD[3:5], 4) + THIRD[5:])),
    ),
    "no times": (
        "outlier",
        replace_sentence(2, make_segment([(word, 0, 0) for word, _, _ in THIRD])),
    ),
    "a timecode": (
        "offset -3600.0 s",
        [make_untimed_segment(shift_words(s, 3600)) for s in SENTENCES],
    ),
    "a word over another's turn": (
        "stretched",
        replace_sentence(2, make_segment([(THIRD[0][0], 14, 20.5), *THIRD[1:]])),
    ),
    "reversed": ("in order", list(map(make_segment, reversed(SENTENCES)))),
    "by speaker": ("in order", list(map(make_untimed_segment, SENTENCES[::2] + SENTENCES[1::2]))),
    "a stretched first word": (
        "stretched",
        replace_sentence(2, make_segment([(THIRD[0][0], 17.7, 20.5), *THIRD[1:]])),
    ),
    "a stretched last word": (
        "stretched",
        replace_sentence(2, make_segment([*THIRD[:9], (THIRD[9][0], 24.5, 26.3)])),
    ),
    "chunks that overlap": (
        "repeated",
        replace_sentence(2, make_segment(THIRD[:8]), make_segment(THIRD[3:])),
    ),
    "a loop with no time": (
        "repeated",
        replace_sentence(2, make_segment(THIRD + [(word, 25, 25) for word, _, _ in THIRD[5:]] * 4)),
    ),
    "a loop in silence": (
        "repeated",
        replace_sentence(
            7, *(make_untimed_segment(shift_words(SENTENCES[7], 6 * n)) for n in range(5))
        ),
    ),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_is_repaired_and_reported_in_one_line(caplog, defect):
    message, entries = DEFECTS[defect]
    assert_clean(repair_and_attribute(entries))
    assert len(caplog.records) == 1 and message in caplog.text


@pytest.mark.parametrize("shape", [make_segment, make_untimed_segment])
def test_a_correct_transcript_is_unchanged(caplog, shape):
    assert_clean(
        repair_and_attribute(list(map(shape, SENTENCES))), 0.001 if shape is make_segment else 0.3
    )
    assert not caplog.records


def test_what_was_said_twice_stays(caplog):
    words = [(("no", "not", "that")[n % 3], a, b) for n, (_, a, b) in enumerate(THIRD)]
    assert (
        len(repair_and_attribute(replace_sentence(2, make_segment(words)))) == len(WORDS)
        and not caplog.records
    )


@pytest.mark.parametrize("closed_up", [False, True])
def test_words_of_either_clock_end_up_on_the_recordings(closed_up):
    entries = [
        make_segment(shift_words(s, closed_up * (-4 - 20 * (s[0][1] > 60)))) for s in SENTENCES
    ]
    assert_clean(repair_and_attribute(entries, gaps=[(0, 4), (65, 85)]))


def test_an_invented_phrase_is_kept_with_no_speaker(caplog):
    actual = repair_and_attribute(
        [*map(make_segment, SENTENCES), make_segment([("Thanks", 140, 141), ("all.", 141, 142)])]
    )
    assert_clean(actual[:-2])
    assert [speaker for _, _, speaker in actual[-2:]] == [
        "unknown"
    ] * 2 and "far from" in caplog.text
