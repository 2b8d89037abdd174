"""One conversation in each service's format must give the same words."""

import json

import pytest

from conversation import make_diarization
from floorholder.common.errors import InputError
from floorholder.transcripts.reading import read_transcript
from floorholder.transcripts.speaker_assignment import attribute_transcript

PHRASES = [[("Good", 0.0, 1.0), ("morning.", 1.0, 2.0)], [("Hello.", 2.5, 3.25)]]
WORDS = [(*word, speaker) for speaker, phrase in enumerate(PHRASES) for word in phrase]
TEXTS = ["Good morning.", "Hello."]


def split_punctuation(words):
    """(token, start, end, speaker, is_word)."""
    for text, start, end, speaker in words:
        yield text.rstrip("."), start, end, speaker, True
        if text.endswith("."):
            yield ".", end, end, speaker, False


def make_amazon_items(words):
    return [
        {"type": "pronunciation" if is_word else "punctuation", "alternatives": [{"content": text}]}
        | (
            {"start_time": str(a), "end_time": str(b), "speaker_label": f"spk_{n}"}
            if is_word
            else {}
        )
        for text, a, b, n, is_word in split_punctuation(words)
    ]


def make_google_results(start_key, end_key, format_time, with_summary=False):
    def make_result(words, **fields):
        entries = [
            {"word": text, end_key: format_time(end), **fields}
            | ({start_key: format_time(start)} if start else {})
            for text, start, end, *_ in words
        ]
        return {"alternatives": [{"words": entries}]}

    results = list(map(make_result, PHRASES))
    return [*results, make_result(WORDS, speakerTag=1)] if with_summary else results


def make_azure_phrases(offset_key, duration_key, units, make_body):
    def make_times(start, end):
        return {offset_key: start * units, duration_key: (end - start) * units}

    return [
        make_times(phrase[0][1], phrase[-1][2])
        | make_body(
            text, [{"word": w.strip(".").lower(), **make_times(a, b)} for w, a, b in phrase]
        )
        for text, phrase in zip(TEXTS, PHRASES, strict=True)
    ]


def make_rev_monologues(start_key, end_key, format_time):
    return [
        {
            "speaker": speaker,
            "elements": [
                element
                for text, a, b in phrase
                for element in (
                    {"type": "text", "value": text.rstrip(".")}
                    | {start_key: format_time(a), end_key: format_time(b)},
                    {"type": "punct", "value": "." if text.endswith(".") else " "},
                )
            ],
        }
        for speaker, phrase in enumerate(PHRASES)
    ]


ASSEMBLY_WORDS = [
    {
        "text": text,
        "start": int(1000 * a),
        "end": int(1000 * b),
        "confidence": 1,
        "speaker": "AB"[n],
    }
    for text, a, b, n in WORDS
]
DEEPGRAM_WORDS = [
    {"word": text.strip(".").lower(), "punctuated_word": text, "start": a, "end": b, "speaker": n}
    for text, a, b, n in WORDS
]
ELEVENLABS_WORDS = [
    {"text": token, "start": start, "end": b, "type": kind, "speaker_id": f"speaker_{n}"}
    for text, a, b, n in WORDS
    for token, start, kind in ((text, a, "word"), (" ", b, "spacing"))
]
GOOGLE_V2 = {"results": make_google_results("startOffset", "endOffset", "{}s".format)}
DOCUMENTS = {
    "amazon": {"results": {"transcripts": [], "items": make_amazon_items(WORDS)}},
    "amazon channels": {
        "results": {
            "items": make_amazon_items(WORDS),
            "channel_labels": {
                "channels": [
                    {"channel_label": "ch_0", "items": make_amazon_items(WORDS[:2])},
                    {"channel_label": "ch_1", "items": make_amazon_items(WORDS[2:])},
                ]
            },
        }
    },
    "google v1 diarized": {
        "response": {"results": make_google_results("startTime", "endTime", "{}s".format, True)}
    },
    "google durations": {
        "results": make_google_results(
            "start_time", "end_time", lambda t: {"seconds": str(int(t)), "nanos": int(t % 1 * 1e9)}
        )
    },
    "google v2": GOOGLE_V2,
    "google v2 batch": {"results": {"gs://a/b.wav": {"inlineResult": {"transcript": GOOGLE_V2}}}},
    "azure batch": {
        "recognizedPhrases": make_azure_phrases(
            "offsetInTicks",
            "durationInTicks",
            1e7,
            lambda text, words: {"speaker": 1, "nBest": [{"display": text, "words": words}]},
        )
    },
    "azure fast": {
        "phrases": make_azure_phrases(
            "offsetMilliseconds",
            "durationMilliseconds",
            1000,
            lambda text, words: {"text": text, "words": [w | {"text": w["word"]} for w in words]},
        )
    },
    "azure sdk": make_azure_phrases(
        "Offset",
        "Duration",
        10**7,
        lambda text, words: {
            "RecognitionStatus": 0,
            "DisplayText": text,
            "NBest": [{"Words": words}],
        },
    ),
    "deepgram": {"results": {"channels": [{"alternatives": [{"words": DEEPGRAM_WORDS}]}]}},
    "assemblyai": {"words": ASSEMBLY_WORDS, "audio_duration": 4},
    "assemblyai sentences": {"sentences": [{"words": ASSEMBLY_WORDS}], "audio_duration": 4},
    "assemblyai words": ASSEMBLY_WORDS,
    "rev ai": {"monologues": make_rev_monologues("ts", "end_ts", float)},
    "rev editor": {
        "monologues": make_rev_monologues(
            "timestamp", "end_timestamp", lambda t: f"00:00:{t:06.3f}".replace(".", ",")
        )
    },
    "speechmatics": {
        "results": [
            {"type": "word" if is_word else "punctuation", "start_time": a, "end_time": b}
            | {"alternatives": [{"content": text, "speaker": f"S{n + 1}"}]}
            for text, a, b, n, is_word in split_punctuation(WORDS)
        ]
    },
    "elevenlabs": {"text": " ".join(TEXTS), "words": ELEVENLABS_WORDS},
    "premiere": {
        "segments": [
            {"words": [{"text": text, "start": a, "duration": b - a} for text, a, b in phrase]}
            for phrase in PHRASES
        ]
    },
    "elevenlabs editor": {
        "segments": [
            {
                "start_time": phrase[0][1],
                "words": [{"text": text, "start_time": a, "end_time": b} for text, a, b in phrase],
            }
            for phrase in PHRASES
        ]
    },
    "elevenlabs channels": {"transcripts": [{"channel_index": 0, "words": ELEVENLABS_WORDS}]},
}


@pytest.fixture
def read_segments(tmp_path):
    def read_content(content, name="talk.json"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, "utf-8")
        return read_transcript(tmp_path / name, "talk")

    return read_content


@pytest.mark.parametrize("service", DOCUMENTS)
def test_each_service_gives_the_same_words_and_names_nobody(read_segments, service):
    segments = read_segments(DOCUMENTS[service])
    actual = [word for segment in segments for word in segment.words]
    assert actual == [(f" {text}", start, end, True) for text, start, end, _ in WORDS]
    diarization = make_diarization([(0, 2, "speaker1"), (2.5, 3.3, "speaker2")])
    attributed = attribute_transcript(diarization, segments, "talk").segments
    assert [(s.speaker, s.text) for s in attributed] == [
        ("speaker1", TEXTS[0]),
        ("speaker2", TEXTS[1]),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tsv", 'start\tend\ttext\n0\t2000\t"Good" morning.\n2500\t3250\tHello.\n'),
        ("t.tsv", 'start\tend\ttext\n\t2e3\t"Good" morning.\n2500\t3250\tHello.\n'),
        ("t.csv", 'start,end,text\n0,2000,"""Good"" morning."\n2500,3250,"Hello."\n'),
        ("t.csv", 'Title\n\nStart;End;Text\n0;2;"""Good"" morning."\n\n2.5;3.25;Hello.\n'),
        (
            "t.csv",
            '"Speaker Name","Start Time","End Time","Text"\n'
            '"Ann","00;00;00;00","00;00;02;00","""Good"" morning."\n\n'
            '"Bo","00:00:02:12","00:00:03:06","Hello."\n',
        ),
    ],
)
def test_tables_are_read_in_their_own_time_unit(read_segments, name, content):
    actual = [(s.start, s.end, s.text) for s in read_segments(content, name)]
    assert actual == [(0, 2, '"Good" morning.'), (2.5, 3.25, "Hello.")]


@pytest.mark.parametrize(
    "template", ["{}  0:{:02}  \n{}\n\n", "{} (00:{:02}):\n{}\n\n", "{} (00:00:{:02}): {}\n"]
)
def test_paragraph_times_snap_to_turns(read_segments, caplog, template):
    paragraphs = [
        ("Ann Lee", 1, "so we meet at 10:30"),
        ("Bo", 5, "no"),
        ("Ann Lee", 12, "then not"),
    ]
    text = "".join(template.format(*row) for row in paragraphs) + "Transcribed by https://otter.ai"
    turns = [(1.9, 5.7, "speaker1"), (5.9, 6.5, "speaker2"), (12.4, 13, "speaker1")]
    segments = attribute_transcript(
        make_diarization([*turns, (4.9, 5, "speaker2")]), read_segments(text, "t.txt"), "t"
    ).segments
    assert [(s.speaker, s.text) for s in segments] == [(name, text) for name, _, text in paragraphs]
    assert [(s.start, s.end) for s in segments] == [turn[:2] for turn in turns]
    assert not caplog.records


def test_google_without_word_times_and_with_readings(read_segments):
    results = [{"alternatives": [{"transcript": text}], "resultEndTime": "2s"} for text in TEXTS]
    results[1]["resultEndTime"] = "3.5s"
    assert [(s.start, s.end) for s in read_segments({"results": results})] == [(0, 2), (2, 3.5)]
    words = [{"word": "今日|キョウ", "startTime": "1s", "endTime": "2s"}]
    assert read_segments({"results": [{"alternatives": [{"words": words}]}]})[0].text == "今日"


def test_speechmatics_punctuation_attaches_as_it_says(read_segments):
    results = [
        {"type": "punctuation" if side else "word", "attaches_to": side}
        | {"start_time": 1, "end_time": 2, "alternatives": [{"content": text}]}
        for text, side in [("Y", None), ("¿", "next"), ("qué", None), ("?", "previous")]
    ]
    assert read_segments({"results": results})[0].text == "Y ¿qué?"


def test_integer_seconds_are_not_taken_for_milliseconds(read_segments):
    words = [{"text": "Hi", "start": 10, "end": 11, "confidence": 0.9}]
    assert read_segments({"words": words})[0].start == 10


def make_channels(*channels):
    alternatives = [
        [{"words": [{"word": f"{letter}{n}", "start": n / 2, "end": (n + 1) / 2} for n in indices]}]
        for letter, indices in channels
    ]
    return {"results": {"channels": [{"alternatives": best} for best in alternatives]}}


def test_overlapping_channels_keep_their_words_on_their_speakers(read_segments, caplog):
    segments = read_segments(make_channels(("b", range(12, 30)), ("a", range(20))))
    diarization = make_diarization([(0, 10, "A"), (8, 15, "B")])  # it missed B from 6 to 8 s
    attributed = attribute_transcript(diarization, segments, "t").segments
    assert [(s.speaker, s.text[0], len(s.words)) for s in attributed] == [
        ("A", "a", 20),
        ("B", "b", 18),
    ]
    assert not caplog.records


def test_identical_channels_give_each_word_once(read_segments, caplog):
    segments = read_segments(make_channels(("a", range(20)), ("a", range(20))))
    (segment,) = attribute_transcript(make_diarization([(0, 10, "A")]), segments, "t").segments
    assert len(segment.words) == 20 and "20 words of a duplicate channel" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.txt", "Only notes.", "has no times"),
        ("t.csv", "a,b\n1,2", "columns start, end and text"),
        ("t.csv", "start,end,text\n1,2,yes, no", r"t\.csv:2: 4 cells under 3 columns"),
        ("t.tsv", "start\tend\ttext\nsoon\t2\ta", "'soon' is not a number"),
        ("t.tsv", "start\tend\ttext\n\t\ta", "'a' has no time"),
        ("t.json", {"results": {"items": [1]}}, "expected an object.*Amazon"),
    ],
)
def test_invalid_files_name_the_cause(read_segments, name, content, message):
    with pytest.raises(InputError, match=message):
        read_segments(content, name)
