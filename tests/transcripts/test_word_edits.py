import numpy as np
import pytest

from floorholder.datatypes.words import Segment, Word
from floorholder.formats.corrections import WordEdit
from floorholder.transcripts.voice_activity import VoiceActivity
from floorholder.transcripts.word_edits import apply_word_edits
from floorholder.turns import Turn


def make_segment(text, start, speaker):
    words = [Word(f" {word}", start + n, start + n + 1) for n, word in enumerate(text.split())]
    return Segment(words, speaker, 0.9)


def apply_edits(*changes):
    segments = [
        make_segment("yes the cat sat", 0, "A"),
        make_segment("yes", 0, "B"),
        make_segment("no", 9, "B"),
    ]
    turns = [Turn(0, 4, "A"), Turn(0, 1, "B"), Turn(5, 10, "B")]
    changes = [WordEdit(*change) for change in changes]
    return apply_word_edits(segments, changes, turns, VoiceActivity(np.ones((1000, 1), bool)))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([(0, 1, "B", "yes", "yeah")], "A yes the cat sat|B yeah|B no"),
        ([(0, 4, "A", "yes the cat sat", "")], "B yes|B no"),
        ([(2, 5, "B", "cat sat", "cat sat")], "A yes the|B cat sat|B yes|B no"),
        (
            [(7, 8, "B", "", "two"), (5, 6, "A", "", "one")],
            "A yes the cat sat|B yes|B one|B two|B no",
        ),
        (
            [(2, 3, "A", "cat", "big dog"), (2, 4, "A", "dog sat", "dogs")],
            "A yes the big dogs|B yes|B no",
        ),
        # The words have other times in this run.
        ([(5, 6, "B", "sat", "sat")], "A yes the cat|B sat|B yes|B no"),
        # The page had them in another order, or without one that was then someone else's.
        ([(0, 4, "A", "the yes sat", "the yes lay")], "A yes the cat lay|B yes|B no"),
        # The speaker no longer talks there.
        ([(9, 10, "A", "no", "no")], "A yes the cat sat|B yes|B no"),
        ([(6, 8.8, "B", "no", "")], "A yes the cat sat|B yes"),
        # The transcript is another, or is corrected already.
        ([(0, 4, "A", "yes a bat sat", "yes the cat sat")], "A yes the cat sat|B yes|B no"),
        ([(0, 4, "A", "yes cat", "yes the cat sat")], "A yes the cat sat|B yes|B no"),
        ([(0, 4, "A", "yes the bat sat", "yes the dog sat")], "A yes the dog sat|B yes|B no"),
        ([(9, 10, "B", "", "oh no")], "A yes the cat sat|B yes|B oh no"),
        ([(9, 10, "A", "the end", "the end")], "A yes the cat sat|B yes|B no"),
    ],
)
def test_changes_reach_only_their_own_words(changes, expected):
    segments = apply_edits(*changes)
    assert "|".join(f"{each.speaker} {each.text}" for each in segments) == expected


def test_words_that_stay_keep_their_times():
    words = apply_edits((0, 4, "A", "yes the cat sat", "yes my dog sat"))[0].words
    assert [word[1:] for word in (words[0], words[-1])] == [(0, 1, True), (3, 4, True)]
    assert 1 <= words[1].start < words[1].end <= words[2].start < words[2].end <= 3
