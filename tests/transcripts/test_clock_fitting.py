import numpy as np
import pytest

from conversation import make_diarization
from floorholder.datatypes.words import Segment, Word, cut_words
from floorholder.transcripts.speaker_assignment import attribute_transcript


def make_conversation(turn_count, seed=0):
    """Turns of 2 to 9 s with pauses of 0.4 s, and a sentence in each."""
    ends = 4 + np.cumsum(np.random.default_rng(seed).uniform(2.4, 9.4, turn_count)).round(2)
    starts = np.r_[4, ends[:-1] + 0.4]
    turns = [(a, b, "AB"[n % 2]) for n, (a, b) in enumerate(zip(starts, ends, strict=True))]
    sentences = []
    for number, (start, end, speaker) in enumerate(turns):
        times = np.arange(start + 0.1, end - 0.4, 0.4)
        words = [Word(f" {speaker}{number}w{n}", t, t + 0.36) for n, t in enumerate(times)]
        sentences.append([*words[:-1], words[-1]._replace(text=words[-1].text + ".")])
    return make_diarization(turns, ends[-1] + 5), sentences


def distort_times(sentences, scale, offset, has_word_times=True):
    segments = [
        Segment([Word(w.text, scale * w.start + offset, scale * w.end + offset) for w in words])
        for words in sentences
    ]
    return (
        segments
        if has_word_times
        else [Segment(cut_words(s.text, s.start, s.end)) for s in segments]
    )


def assert_restored(diarization, segments, sentences):
    attributed = attribute_transcript(diarization, segments, "t").segments
    assert [(s.speaker, s.text) for s in attributed] == [
        (words[0].text[1], Segment(words).text) for words in sentences
    ]
    starts = [words[0].start for words in sentences]
    np.testing.assert_allclose([segment.start for segment in attributed], starts, atol=0.35)


@pytest.mark.parametrize("has_word_times", [True, False])
@pytest.mark.parametrize(
    ("turn_count", "scale", "offset"),
    [
        (12, 1, 3),
        (12, 1, -3),
        (12, 1, 1),
        (12, 1, 36_000),
        (12, 1 / 1.5, 0),
        (12, 25 / 24, 2),
        (12, 1.17, 40),
        (60, 1.003, 0),
        (60, 0.5, 7),
        (60, 0.93, 0),
    ],
)
def test_offset_and_scale_are_undone_with_a_warning(
    caplog, turn_count, scale, offset, has_word_times
):
    diarization, sentences = make_conversation(turn_count)
    assert_restored(diarization, distort_times(sentences, scale, offset, has_word_times), sentences)
    assert len(caplog.records) == 1 and "to fit the speech: offset" in caplog.text


@pytest.mark.parametrize("part", [slice(None), slice(0, 6), slice(8, 11), slice(5, 6)])
@pytest.mark.parametrize("seed", range(3))
def test_a_correct_transcript_of_any_part_is_not_moved(caplog, part, seed):
    diarization, sentences = make_conversation(12, seed)
    assert_restored(diarization, distort_times(sentences[part], 1, 0), sentences[part])
    assert not caplog.records


def test_a_transcript_of_another_recording_is_reported_and_not_moved(caplog):
    diarization, _ = make_conversation(40)
    _, sentences = make_conversation(38, seed=1)
    attribute_transcript(diarization, distort_times(sentences, 1, 0), "t")
    assert "do not fit" in caplog.text and "to fit the speech" not in caplog.text
