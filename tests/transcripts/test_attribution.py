import itertools

import numpy as np
import pytest

from conversation import make_diarization
from floorholder.datatypes.words import Segment, Word, cut_words
from floorholder.transcripts.attribution import decode_best_path
from floorholder.transcripts.speaker_assignment import attribute_transcript

TURNS = [(1, 5, "A"), (5, 9, "B"), (15, 20, "A")]


def attribute_words(segments, diarization):
    return attribute_transcript(diarization, segments, "t").segments


def list_attributions(words, turns=TURNS):
    segments = attribute_words([Segment(words)], make_diarization(turns))
    return [(segment.speaker, segment.text) for segment in segments]


def space_evenly(text, start, end):
    edges = np.linspace(start, end, len(text.split()) + 1).tolist()
    return [
        Word(f" {w}", *span)
        for w, span in zip(text.split(), itertools.pairwise(edges), strict=True)
    ]


def test_a_segment_splits_where_the_speaker_changes():
    assert list_attributions(space_evenly("a b c d", 3, 7)) == [("A", "a b"), ("B", "c d")]


def test_one_clear_word_can_change_speaker_in_mid_sentence():
    turns = [(1, 3, "A"), (3, 4, "B"), (4, 6, "A")]
    assert list_attributions(space_evenly("a b yes c d", 1, 6), turns) == [
        ("A", "a b"),
        ("B", "yes"),
        ("A", "c d"),
    ]


@pytest.mark.parametrize(
    ("start", "end", "speaker"),
    [(10, 11, "B"), (13, 14, "A"), (6, 6, "B"), (0, 0, "A"), (23, 24, "unknown")],
)
def test_a_word_in_a_gap_or_of_no_length_takes_the_nearest_turn(start, end, speaker):
    assert list_attributions([Word(" x", start, end)]) == [(speaker, "x")]


def test_a_first_word_that_starts_early_stays_with_the_new_speaker():
    words = [Word(" done.", 3, 4.4), Word(" Well", 4.4, 5.5), Word(" then", 5.5, 6)]
    assert list_attributions(words) == [("A", "done."), ("B", "Well then")]


def test_a_backchannel_in_overlap_does_not_take_words_from_a_sentence():
    diarization = make_diarization([(1, 9, "A"), (4, 6, "B")])
    diarization.posteriors[400:600] = [0.9, 1.0]
    (segment,) = attribute_words([Segment(space_evenly("a b c d e f g h", 1, 9))], diarization)
    assert segment.speaker == "A"


def test_posteriors_decide_in_overlap():
    diarization = make_diarization([(1, 9, "A"), (4, 6, "B")])
    diarization.posteriors[400:600] = [0.55, 1.0]
    (segment,) = attribute_words([Segment(space_evenly("Quite so.", 4, 6))], diarization)
    assert segment.speaker == "B" and segment.confidence == pytest.approx(1.1 / 1.75)


def test_an_untimed_word_follows_its_neighbors():
    pieces = [Word("in", 2, 3), Word("then", 4, 5)]
    turns = [(1, 3, "A"), (3, 4, "B"), (4, 6, "A")]
    assert list_attributions(cut_words("in 2024 then", 2, 5, pieces), turns) == [
        ("A", "in 2024 then")
    ]
    pieces = [Word("Price?", 3, 4), Word("each", 6, 7)]
    assert list_attributions(cut_words("Price? $5 each", 3, 7, pieces)) == [
        ("A", "Price?"),
        ("B", "$5 each"),
    ]


def test_without_word_times_the_change_falls_at_the_nearest_full_stop():
    words = cut_words("Shall we start now? I do think that we should do so.", 1, 9)
    assert list_attributions(words) == [
        ("A", "Shall we start now?"),
        ("B", "I do think that we should do so."),
    ]


def test_without_word_times_words_are_spread_over_speech_and_not_silence():
    words = cut_words("你好你好再见再见", 7, 17)
    assert list_attributions(words) == [("B", "你好你好"), ("A", "再见再见")]


@pytest.mark.parametrize("seed", range(5))
def test_no_word_is_lost(seed):
    rng = np.random.default_rng(seed)
    turns = [(t, t + 2, "ABC"[i % 3]) for i, t in enumerate(rng.uniform(0, 28, 9).round(2))]
    words = [
        Word(f" w{i}", start, start + rng.choice([0, 0.3, 4]), rng.random() < 0.7)
        for i, start in enumerate(rng.uniform(0, 35, 60))
    ]
    actual = " ".join(text for _, text in list_attributions(words, turns)).split()
    assert sorted(actual) == sorted(f"w{i}" for i in range(60))


@pytest.mark.parametrize("lag", [-0.5, 0.5])
def test_a_sentences_first_or_last_word_is_not_left_with_the_neighbor(lag):
    words = space_evenly(
        "We can go there by the end now. Well, I do not think so at all.", 1 + lag, 9 + lag
    )
    expected = [("A", "We can go there by the end now."), ("B", "Well, I do not think so at all.")]
    assert list_attributions(words) == expected


def test_a_word_in_a_gap_is_not_certain():
    (segment,) = attribute_words([Segment([Word(" x", 10, 11)])], make_diarization(TURNS))
    assert (segment.speaker, segment.confidence) == ("B", pytest.approx(0.5, abs=0.01))


def test_best_path_agrees_with_enumeration():
    rng = np.random.default_rng(0)
    for _ in range(10):
        evidence, costs = rng.random((5, 3)), rng.random(5) / 2
        paths = np.array(list(itertools.product(range(3), repeat=5)))
        scores = evidence[range(5), paths].sum(axis=1) - (np.diff(paths) != 0) @ costs[1:]
        assert decode_best_path(evidence, costs).tolist() == paths[scores.argmax()].tolist()


@pytest.mark.parametrize("tag", ["(laughs)", "[clears throat]"])
def test_a_sound_tag_stays_with_the_speaker_at_its_time(tag):
    question, reply = "Can we go there?", "I do not think so."
    words = space_evenly(f"{question} {tag}", 1, 5) + space_evenly(reply, 5, 9)
    assert list_attributions(words) == [("A", f"{question} {tag}"), ("B", reply)]
    words = space_evenly(question, 1, 5) + space_evenly(f"{tag} {reply}", 5, 9)
    assert list_attributions(words) == [("A", question), ("B", f"{tag} {reply}")]
