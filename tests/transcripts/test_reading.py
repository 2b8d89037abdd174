import json
from collections import namedtuple
from dataclasses import make_dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorholder.common.errors import InputError
from floorholder.datatypes.words import Word, cut_words, join_words
from floorholder.transcripts.reading import parse_transcript, read_transcript

EXPECTED = [Word(" Good", 0.5, 1.0), Word(" morning.", 1.0, 2.0)]
WORDS = [{"word": word.text, "start": word.start, "end": word.end} for word in EXPECTED]
BARE_WORDS = [{**word, "word": word["word"].strip()} for word in WORDS]
SEGMENT = {"start": 0.0, "end": 2.5, "text": " Good morning.", "tokens": [50364, 2205]}


def make_cpp_entry(text, start, end, **more):
    return {"text": text, "offsets": {"from": start, "to": end}, **more}


TOKENS = [
    make_cpp_entry(" Good", 500, 1000),
    make_cpp_entry(" morn", 1000, 1500),
    make_cpp_entry("ing", 1500, 1900),
]
TOKENS += [make_cpp_entry(".", 1900, 2000)]
CONTROLLED = [make_cpp_entry("[_BEG_]", 0, 0), *TOKENS, make_cpp_entry("[_TT_125]", 2500, 2500)]
TERMS = [{"text": word.text, "start": word.start, "end": word.end} for word in EXPECTED]
DOCUMENTS = {
    "whisper": {"text": " Good morning.", "segments": [{**SEGMENT, "words": WORDS}]},
    "faster-whisper": [{**SEGMENT, "words": WORDS}],
    "whisperx": {"segments": [{**SEGMENT, "words": BARE_WORDS}], "word_segments": BARE_WORDS},
    "web api": {"segments": [SEGMENT], "words": [WORDS[0], {**WORDS[1], "word": "morning"}]},
    "whisper.cpp -ojf": {
        "transcription": [make_cpp_entry(" Good morning.", 0, 2500, tokens=CONTROLLED)]
    },
    "whisper.cpp -ml 1": {"transcription": [make_cpp_entry("", 0, 500), *TOKENS]},
    "transformers": {"chunks": [{"text": w.text, "timestamp": w[1:3]} for w in EXPECTED]},
    "web api, words alone": {
        "text": "Good morning.",
        "words": [WORDS[0], {**WORDS[1], "word": "morning"}],
    },
    "vosk": [{"result": BARE_WORDS, "text": "Good morning."}, {"text": ""}],
    "vosk n-best": {"alternatives": [{"result": BARE_WORDS, "text": " Good morning."}]},
    "vosk-transcriber": {"monologues": [{"speaker": {}, "start": 0.5, "end": 2, "terms": TERMS}]},
    "nemo": {"word": BARE_WORDS, "segment": [{"segment": "Good morning.", "start": 0.5, "end": 2}]},
    "nemo's hypothesis": {"text": "Good morning.", "timestamp": {"word": BARE_WORDS, "char": []}},
    "parakeet-mlx": {"sentences": [{**SEGMENT, "tokens": TERMS}]},
}


@pytest.fixture
def read_words(tmp_path):
    def read_content(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [word for s in read_transcript(tmp_path / name, "talk") for word in s.words]

    return read_content


@pytest.mark.parametrize("source", DOCUMENTS)
def test_each_recognizer_gives_the_same_words(read_words, source):
    assert read_words("t.json", DOCUMENTS[source]) == EXPECTED


def test_ctm_is_sorted_and_picks_its_recording(read_words):
    lines = ";; comment\r\ntalk 1 1.0 1.0 morning. 0.9\r\nother 1 0 1 no\r\ntalk\tA\t.5\t.5\tGood"
    assert read_words("t.ctm", "\ufeff" + lines) == EXPECTED
    with pytest.raises(InputError, match="holds words of other, but none of talk"):
        read_words("t.ctm", "other 1 .5 .5 Good\n")


def test_ctm_gives_the_first_of_its_alternatives(read_words):
    rows = ["* * <ALT_BEGIN>", ".5 .5 Good", "* * <ALT>", ".5 .5 Could", "* * <ALT_END>"]
    rows += ["* * <ALT_BEGIN>", "* * @", "* * <ALT>", "1 0 uh", "* * <ALT_END>", "1 1 morning."]
    assert read_words("t.ctm", "".join(f"talk A {row}\n" for row in rows)) == EXPECTED


def test_vosks_results_one_after_the_other(read_words):
    results = [{"partial": "good"}, {"text": ""}]
    results += [{"result": [word], "text": word["word"]} for word in BARE_WORDS]
    assert (
        read_words("t.json", "\n".join(json.dumps(entry, indent=2) for entry in results))
        == EXPECTED
    )


def test_nemos_manifest_gives_its_recordings_line(read_words):
    lines = [{"audio_filepath": f"/a/{name}.wav", "word": BARE_WORDS} for name in ("talk", "b")]
    assert read_words("t.json", "\n".join(map(json.dumps, lines))) == EXPECTED


def test_a_result_in_memory_is_read_as_its_json_is():
    phrase = make_dataclass("Phrase", ["start", "end", "text", "words"])
    word = namedtuple("Word", ["word", "start", "end"])
    result = iter([phrase(0, 2.5, " Good morning.", [word(**entry) for entry in WORDS])])
    assert parse_transcript(result, "result")[0].words == EXPECTED


def test_half_a_character_in_json_is_replaced(read_words, caplog):
    words = read_words("t.json", b'[{"start": 1, "end": 2, "text": "ni \xe4\xb8 \\ud83d"}]')
    assert join_words(words) == "ni \ufffd \ufffd" and "not UTF-8" in caplog.text


def test_edits_all_over_a_long_segment_cost_only_the_new_words_their_times():
    pieces = [Word(f" w{n}", n, n + 1) for n in range(30_000)]
    text = "".join(p.text + " XYZ" * (p.start % 50 == 7) for p in pieces if not 900 < p.start < 999)
    for word in cut_words(text, 0, 30_000, pieces):
        assert (
            not word.timed if word.text == " XYZ" else word.start <= int(word.text[2:]) < word.end
        )


@pytest.mark.parametrize("times", [{}, {"start": None, "end": None}, {"start": float("nan")}])
def test_a_word_without_times_lies_between_its_neighbors(read_words, times):
    words = [WORDS[0], {"word": "2024", **times}, {**WORDS[1], "start": 1.4}]
    segment = {**SEGMENT, "text": "Good 2024 morning.", "words": words}
    assert read_words("t.json", [segment])[1] == Word(" 2024", 1.0, 1.4, timed=False)


def test_a_long_segment_keeps_its_times_when_the_words_lack_punctuation():
    words = cut_words(
        "so, then " * 40, 0, 80, [Word(("so", "then")[i % 2], i, i + 1) for i in range(80)]
    )
    assert [(word.start, word.timed) for word in words] == [(i, True) for i in range(80)]


def test_edited_text_wins_over_its_word_list(read_words):
    words = read_words("t.json", [{**SEGMENT, "text": "Good evening. Eh?", "words": WORDS}])
    assert words == [EXPECTED[0], Word(" evening.", 1.0, 2.0), Word(" Eh?", 2.0, 2.5, False)]


@pytest.mark.parametrize("one_token_each", [False, True])
def test_whisper_cpp_tokens_that_split_a_character(read_words, one_token_each):
    tokens = [
        make_cpp_entry("@1", 0, 100),
        make_cpp_entry("@2", 100, 200),
        make_cpp_entry("好吗", 200, 400),
    ]
    entries = tokens if one_token_each else [make_cpp_entry("你好吗", 0, 400, tokens=tokens)]
    document = json.dumps({"transcription": entries}).encode()
    document = document.replace(b"@1", "你".encode()[:2]).replace(b"@2", "你".encode()[2:])
    assert read_words("t.json", document)[:2] == [Word(" 你", 0, 0.2), Word("好", 0.2, 0.4)]


def test_languages_without_spaces_get_none(read_words):
    assert [w.text for w in cut_words("はい。「OK」と 2時", 0, 1)] == [
        *(" は", "い。", "「OK」", "と", " 2", "時")
    ]
    assert [w.text for w in cut_words("ดี 안녕 하세요", 0, 1)] == [" ดี", " 안녕", " 하세요"]
    words = read_words("t.ctm", "talk 1 0 1 你好\ntalk 1 1 1 世界\n")
    assert join_words(words) == "你好世界" and [word.start for word in words] == [0, 0, 1, 1]


@settings(max_examples=200, derandomize=True, database=None)
@given(st.text("ab .(你。「ั\n", max_size=20), st.lists(st.text("ab 你", max_size=3), max_size=5))
def test_cutting_loses_nothing(text, pieces):
    words = cut_words(text, 0, 9, [Word(piece, i, i + 1) for i, piece in enumerate(pieces)])
    assert join_words(words) == " ".join(text.split())
    assert all(word.start <= word.end for word in words)


def test_vtt_notes_names_and_markup_are_not_speech(read_words):
    content = """WEBVTT - a title

STYLE
::cue { color: red }

00:01.000 --> 00:02.000 align:start
<v.loud Ann Lee>Tom<00:01.200><c> &amp;</c><00:01.600><c> Jerry</c>

NOTE check this
later

second cue
01:00:03.000 --> 01:00:04.000
<i>were</i> &lt;2
"""
    words = read_words("t.vtt", content)
    assert join_words(words) == "Tom & Jerry were <2"
    assert (words[0][1:], words[-1][1:]) == ((1, 1.2, True), (3603, 3604, False))


def test_srt_keeps_numbers_and_unknown_tags(read_words):
    content = "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>It</i> <unk>\n2\n"
    content += "00:00:02,000 --> 00:00:03,000\nwas in\n1999\n"
    assert join_words(read_words("t.srt", content)) == "It <unk> was in 1999"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '{"segments":\n[', r"t\.json:2: not valid JSON"),
        ("t.json", {"text": "no times"}, "not a transcript with times"),
        ("t.json", {"segments": [[0, 1, "a"]]}, "list of objects"),
        ("t.json", [{"text": "a"}], "not a transcript with times"),
        ("t.json", [{"start": "0:01", "end": 2, "text": "a"}], "'0:01' is not a number"),
        ("t.json", [{"start": 1, "end": 2}], "has no 'text'"),
        ("t.json", {"segments": [{"text": "a"}]}, "entry 1 of 'segments' has no start time"),
        ("t.json", {"word": [{"word": "a", "start_offset": 1}]}, "times in seconds"),
        ("t.ctm", "talk 1 * * <ALT_BEGIN>\ntalk 1 0 1 a", r"t\.ctm:1: .*no <ALT_END>"),
        ("t.ctm", "talk 1 0 1 a\ntalk 1 0,5 1 b", r"t\.ctm:2: .*'0,5' is not a number"),
        ("t.ctm", "talk 1 0 -1 a", "negative"),
        ("t.ctm", "talk 1 0 1 New York", "one word"),
        ("t.ctm", "talk 0 1 a", "expected <recording>"),
        ("t.srt", "1\n00:00:01,000 -> 00:00:02,000\na", r"t\.srt:2: expected times"),
        ("t.srt", b"1\n00:00:01,000 --> 00:00:02,000\ncaf\xe9", r"t\.srt:3: not UTF-8"),
        ("t.srt", "Plain text", "no cue"),
        ("t.docx", "", "ends in .json"),
    ],
)
def test_errors_name_the_cause(read_words, name, content, message):
    with pytest.raises(InputError, match=message):
        read_words(name, content)
