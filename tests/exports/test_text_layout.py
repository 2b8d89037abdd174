from itertools import pairwise

from floorholder.datatypes.words import Segment, Word, cut_words
from floorholder.exports.text_layout import build_subtitle_cues, join_paragraphs


def make_segment(text, word_seconds=0.25, speaker="Ann", start=0.0):
    words = enumerate(cut_words(text, 0, 0))
    timed = [
        Word(word.text, start + i * word_seconds, start + (i + 1) * word_seconds)
        for i, word in words
    ]
    return Segment(timed, speaker)


def test_long_speech_becomes_two_short_lines_cut_at_full_stops():
    sentences = [
        "We should look at the budget before the design.",
        "Then we can all go home early.",
    ]
    cues = build_subtitle_cues([make_segment(" ".join(sentences * 8))])
    assert " ".join(cue.text.replace("\n", " ") for cue in cues) == " ".join(sentences * 8)
    for cue in cues:
        lines = f"{cue.speaker}: {cue.text}".split("\n")
        assert len(lines) <= 2 and max(map(len, lines)) <= 42 and cue.text.endswith(".")


def test_wide_characters_count_twice_and_slow_speech_is_cut_by_time():
    cues = build_subtitle_cues([make_segment("你好" * 50, word_seconds=0.1)])
    assert max(len(line) for cue in cues for line in cue.text.split("\n")) <= 21
    assert (
        max(
            cue.end - cue.start
            for cue in build_subtitle_cues([make_segment("a " * 30, word_seconds=1)])
        )
        <= 7
    )


def test_brief_cues_last_longer_but_stay_in_order():
    segments = [
        make_segment("Yes.", 0, "A", 1),
        make_segment("No.", 0, "B", 1),
        make_segment("Oh.", 0.1, "A", 1.5),
    ]
    cues = build_subtitle_cues(segments)
    assert all(a.start < a.end <= b.start for a, b in pairwise(cues))
    assert cues[-1][:3] == (1.5, 2.5, "Oh.")


def test_paragraphs_end_at_a_new_speaker_or_a_long_pause():
    segments = [
        make_segment("a"),
        make_segment("b", start=1),
        make_segment("c", start=9),
        make_segment("d", 1, "Bo", 10),
    ]
    assert [paragraph.text for paragraph in join_paragraphs(segments)] == ["a b", "c", "d"]
    assert segments[0].text == "a"
