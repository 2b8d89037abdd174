import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversation import make_diarization
from floorholder.datatypes.words import Segment, cut_words, join_tokens
from floorholder.exports.text_layout import build_subtitle_cues
from floorholder.formats.subtitles import format_srt, format_vtt
from floorholder.transcripts.reading import read_transcript
from floorholder.transcripts.speaker_assignment import attribute_transcript

LINES = [(1, "So we agree."), (5, "No, no, no."), (9, "Then we vote."), (13, "Fine by me.")]
TEXT = " ".join(line for _, line in LINES)
TURNS = [(start, start + 3, f"speaker{1 + n % 2}") for n, (start, _) in enumerate(LINES)]


def format_timestamp(seconds):
    return f"00:00:{seconds:06.3f}"


@pytest.fixture
def read_cues(tmp_path):
    def read_segments(cues, kind="vtt"):
        blocks = (
            f"{format_timestamp(start)} --> {format_timestamp(end)}\n{text}\n\n"
            for start, end, text in cues
        )
        (path := tmp_path / f"t.{kind}").write_text(
            "WEBVTT\n\n" * (kind == "vtt") + "".join(blocks)
        )
        return read_transcript(path, "t")

    return read_segments


def join_text(segments):
    return " ".join(segment.text for segment in segments)


def list_timed_starts(segments):
    return [word.start for segment in segments for word in segment.words if word.timed]


@pytest.mark.parametrize("kind", ["vtt", "srt"])
def test_youtubes_rolling_captions_give_each_word_once(read_cues, kind):
    cues, before = [], " "
    for start, line in [*LINES, (17, LINES[-1][1])]:
        first, *rest = line.split()
        timed = first + "".join(
            f"<{format_timestamp(start + n)}><c> {w}</c>" for n, w in enumerate(rest, 1)
        )
        cues += [(start, start + 3.99, f"{before}\n{timed if kind == 'vtt' else line}")]
        cues += [(start + 3.99, start + 4, f"{line}\n ")]
        before = line
    segments = read_cues(cues, kind)
    assert join_text(segments) == f"{TEXT} Fine by me."
    assert list_timed_starts(segments)[:6] == ([1, 2, 3, 5, 6, 7] if kind == "vtt" else [])


@pytest.mark.parametrize("label", ["", "[SPEAKER_00]: "])
@pytest.mark.parametrize("mark", ["<u>{}</u>", '<font color="#00ff00">{}</font>'])
def test_highlighted_words_are_read_once_and_with_their_times(read_cues, mark, label):
    cues = []
    for start, line in [*LINES, (17, LINES[-1][1])]:
        for n in range(len(words := line.split())):
            marked = " ".join([*words[:n], mark.format(words[n]), *words[n + 1 :]])
            cues += [(start + n, start + n + 0.8, label + marked)]
            cues += [(start + n + 0.8, start + n + 1, label + line)] * (n < 2)
    segments = read_cues(cues, "srt")
    assert join_text(segments) == f"{TEXT} Fine by me."
    assert list_timed_starts(segments)[:6] == [1, 2, 3, 5, 6, 7]


def test_captions_that_grow_word_by_word(read_cues):
    cues = [(a + n, a + n + 1, " ".join(s.split()[: n + 1])) for a, s in LINES for n in range(3)]
    assert join_text(read_cues(cues)) == TEXT


def test_repeated_cues_and_colons_in_speech_stay(read_cues):
    lines = [
        "<i>No.</i>",
        "<i>No.</i>",
        "Rule One: be on time.",
        "He said: at 10:30.",
        "Yes.",
        "Yes.",
    ]
    segments = read_cues([(n, n + 1, line) for n, line in enumerate(lines)])
    assert join_text(segments) == "No. No. Rule One: be on time. He said: at 10:30. Yes. Yes."


def list_speaker_names(read_cues, form, labels, turns=TURNS):
    cues = [
        (a, a + 3, form.format(speaker, line))
        for (a, line), speaker in zip(LINES, labels, strict=True)
    ]
    diarization = attribute_transcript(make_diarization(turns), read_cues(cues), "t")
    assert join_text(diarization.segments) == TEXT
    assert [s.speaker for s in diarization.segments] == [turn.speaker for turn in diarization.turns]
    return [speaker.name for speaker in diarization.speakers]


@pytest.mark.parametrize("form", ["{}: {}", "[{}]: {}", "<v {}>{}</v>"])
def test_labels_are_not_speech_and_real_names_name_speakers(read_cues, form):
    names = ["Dr. Lee, Ann (she/her)", "bo's iPad"]
    assert list_speaker_names(read_cues, form, names * 2) == names
    assert list_speaker_names(read_cues, form, ["SPEAKER_01", "SPEAKER_00"] * 2) == [
        "speaker1",
        "speaker2",
    ]
    assert list_speaker_names(read_cues, form, ["Board Room"] * 4) == ["speaker1", "speaker2"]


def test_a_name_from_enrollment_or_a_correction_wins(read_cues):
    turns = [(a, b, speaker.replace("speaker1", "Cy")) for a, b, speaker in TURNS]
    assert list_speaker_names(read_cues, "{}: {}", ["Ann", "Bo"] * 2, turns) == ["Cy", "Bo"]
    assert list_speaker_names(read_cues, "{}: {}", ["Ann", "Cy"] * 2, turns) == ["Cy", "speaker2"]


def test_teams_does_not_pad_its_milliseconds(tmp_path):
    (tmp_path / "t.vtt").write_text("WEBVTT\n\n0:0:2.90 --> 0:1:4.480\n<v Ann>Hi.</v>\n")
    (segment,) = read_transcript(tmp_path / "t.vtt", "t")
    assert (segment.start, segment.end, segment.label) == (2.09, 64.48, "Ann")


@pytest.mark.parametrize(("start", "end", "expected"), [(8, 5, (5, 8)), (5, 0, (5, 9))])
def test_a_cue_that_ends_before_it_starts(read_cues, caplog, start, end, expected):
    segment = read_cues([(1, 4, "a"), (start, end, "b"), (9, 12, "c")], "srt")[1]
    assert (segment.start, segment.end) == expected and "t.srt:4: the cue ends" in caplog.text


@pytest.mark.parametrize("word", ["deadline", "Deadline", "Phase Two"])
def test_a_colon_on_a_second_line_is_speech(read_cues, word):
    texts = ["Ann: So we agree.", f"Bo: Mind the\n{word}: it is on Friday.", "Ann: Fine."]
    texts += [f"Bo: Again.\n{word}: Friday."]
    segments = read_cues([(n, n + 1, text) for n, text in enumerate(texts)], "srt")
    assert [segment.label for segment in segments] == ["Ann", "Bo", "Ann", "Bo"]
    assert segments[1].text == f"Mind the {word}: it is on Friday."


def test_a_known_name_on_a_second_line_is_a_label(read_cues):
    segments = read_cues([(0, 2, "Ann: Ready?\nBo: Yes."), (2, 3, "Bo: Go.")], "srt")
    assert [(s.label, s.text) for s in segments] == [
        ("Ann", "Ready?"),
        ("Bo", "Yes."),
        ("Bo", "Go."),
    ]


@pytest.mark.parametrize(
    "texts",
    [
        ["No.", "No. I disagree."],
        ["No.", "No. I disagree.", "Yes.", "Yes. I do."],
        ["Well.", "Well. No.", "Why?", "So.", "So. Go.", "Now.", "Now. Please."],
        ["<i>No.</i>", "No.", "Yes.", "<b>Yes.</b>"],
        ["It was", "-5 degrees,", "so - well - cold."],
    ],
)
def test_no_word_is_dropped_on_the_evidence_of_one_cue(read_cues, texts):
    segments = read_cues([(n, n + 1, text) for n, text in enumerate(texts)], "srt")
    assert join_text(segments) == re.sub("</?[ib]>", "", " ".join(texts))


@pytest.mark.parametrize(
    "text",
    [
        "- Ready?\n- Yes.",
        "-Ready?\n-Yes.",
        "\u2013 Ready? \u2013 Yes.",
        "Ready?\n- Yes.",
        "- <v A>Ready?\n- <v B>Yes.",
    ],
)
def test_dialogue_dashes_split_a_cue_and_are_not_words(read_cues, text):
    assert [segment.text for segment in read_cues([(0, 2, text)])] == ["Ready?", "Yes."]


TOKENS = st.sampled_from(
    [
        *(
            "No.",
            "No.",
            "I",
            "disagree,",
            "deadline:",
            "Note:",
            "Bo:",
            "speaker2:",
            "-",
            "-so",
            ">>",
        ),
        *("(laughs)", "[noise]", "<i>", "a<b", "&amp;", "{\\an8}", "C:\\new", "1999", "-->", "好"),
        "incomprehensibilities.",
    ]
)
NAMES = st.sampled_from(["speaker1", "speaker2", "Bo", "Dr. Lee (she/her)", "unknown"])


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.tuples(NAMES, st.lists(TOKENS, min_size=1, max_size=14)), min_size=2, max_size=6)
)
def test_exported_subtitles_read_back_whole(tmp_path_factory, rows):
    segments = [
        Segment(cut_words(join_tokens(tokens), 3 * n, 3 * n + 3), name)
        for n, (name, tokens) in enumerate(rows)
    ]
    expected = [(s.speaker, word.text.strip()) for s in segments for word in s.words]
    for suffix, format_cues in (("srt", format_srt), ("vtt", format_vtt)):
        path = tmp_path_factory.getbasetemp() / f"round_trip.{suffix}"
        path.write_text(format_cues(build_subtitle_cues(segments)), "utf-8")
        actual = [(s.label, w.text.strip()) for s in read_transcript(path, "t") for w in s.words]
        assert actual == expected
