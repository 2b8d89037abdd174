"""Each export is read back by a library other than the one that wrote it."""

import csv
import json
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import srt
import textgrid
import webvtt

from conversation import TEXT_FORMATS, make_diarization, write_exports
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.formats.annotations import read_annotation
from floorholder.formats.rttm import read_rttm
from floorholder.formats.text import sanitize_field
from floorholder.transcripts.providers import TranscriptProvider
from floorholder.transcripts.reading import read_transcript

TURNS = [(1, 3, "Ann", 0.9), (3.3, 6, "Ann", 0.8), (5, 9, "Zoë", 0.7), (12, 14, "Ann", 1.0)]
WORDS = [(" Hello", 1, 2), (" there.", 3.5, 4.5), (" Hi", 6.2, 7), (" Ann.", 7, 8)]
WORDS += [(" Bye.", 12, 13)]


def write_whisper_json(path, words=WORDS):
    entries = [{"word": word, "start": start, "end": end} for word, start, end in words]
    text = "".join(word for word, _, _ in words)
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        json.dumps({"segments": [{"start": 1, "end": 13, "text": text, "words": entries}]})
    )
    return path


def export_all(directory, turns=TURNS, **options):
    diarization = make_diarization(turns, audio=directory / "a talk.m4a", models={"counter": "abc"})
    paths = write_exports(diarization, directory / "out", format=TEXT_FORMATS, **options)
    return {path.suffix[1:].lower(): path for path in paths}


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def read_grid(path):
    grid = textgrid.TextGrid.fromFile(str(path))
    return {tier.name: [(i.minTime, i.maxTime, i.mark) for i in tier] for tier in grid}


def read_eaf(path):
    root = ElementTree.parse(path).getroot()
    times = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) for s in root.iter("TIME_SLOT")}
    return {
        tier.get("TIER_ID"): [
            (times[a.get("TIME_SLOT_REF1")], times[a.get("TIME_SLOT_REF2")], a[0].text)
            for a in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        for tier in root.iter("TIER")
    }


def read_docx(path):
    with zipfile.ZipFile(path) as archive:
        root = ElementTree.fromstring(archive.read("word/document.xml"))
    return [text for p in root.findall(".//{*}p") if (text := "".join(p.itertext()))]


def read_srt(path):
    cues = srt.parse(path.read_text("utf-8"))
    return [(cue.start.total_seconds(), cue.end.total_seconds(), cue.content) for cue in cues]


def test_turns_in_every_format(tmp_path):
    from pyannote.database.util import load_rttm

    files = export_all(tmp_path)
    tracks = load_rttm(files["rttm"])["talk"].itertracks(yield_label=True)
    assert [(s.start, s.end, name) for s, _, name in tracks] == [turn[:3] for turn in TURNS]
    document = json.loads(files["json"].read_bytes())
    assert [tuple(turn.values()) for turn in document["turns"]] == TURNS
    assert [(s["name"], s["talk_time"]) for s in document["speakers"]] == [("Ann", 6.7), ("Zoë", 4)]
    assert document["models"] == {"counter": "abc"}
    assert [row["confidence"] for row in read_rows(files["csv"])] == ["0.9", "0.8", "0.7", "1.0"]

    assert files["txt"].read_text("utf-8").startswith("[00:00:01.0 - 00:00:06.0] Ann\n")
    assert read_srt(files["srt"]) == [(1, 6, "Ann"), (5, 9, "Zoë"), (12, 14, "Ann")]
    assert [cue.voice for cue in webvtt.read(str(files["vtt"]))] == ["Ann", "Zoë", "Ann"]
    assert read_grid(files["textgrid"])["Zoë"] == [(0, 5, ""), (5, 9, "speech"), (9, 30, "")]
    assert read_eaf(files["eaf"])["Ann"] == [(1000, 6000, "speech"), (12000, 14000, "speech")]
    media = ElementTree.parse(files["eaf"]).find(".//MEDIA_DESCRIPTOR")
    assert media.get("RELATIVE_MEDIA_URL") == "./../a%20talk.m4a"
    for kind in ("textgrid", "eaf"):
        turns = [turn[:3] for turn in read_annotation(files[kind], "talk")]
        assert turns == [(1, 6, "Ann"), (5, 9, "Zoë"), (12, 14, "Ann")]


def test_words_in_every_format(tmp_path):
    words = [(" Hello", 1, 3), *WORDS[1:]]
    files = export_all(tmp_path, transcript=write_whisper_json(tmp_path / "any name.json", words))
    expected = [("Ann", "Hello there."), ("Zoë", "Hi Ann."), ("Ann", "Bye.")]
    segments = json.loads(files["json"].read_bytes())["segments"]
    assert [(s["speaker"], s["text"]) for s in segments] == expected
    assert [(w["word"], w["start"], w["end"]) for s in segments for w in s["words"]] == words
    assert [(row["speaker"], row["text"]) for row in read_rows(files["csv"])] == expected
    assert [text for _, _, text in read_srt(files["srt"])] == [f"{a}: {b}" for a, b in expected]
    assert [(cue.voice, cue.text) for cue in webvtt.read(str(files["vtt"]))] == expected
    assert "[00:00:06.2] Zoë: Hi Ann.\n" in files["txt"].read_text("utf-8")
    assert read_docx(files["docx"])[:3] == [
        "talk",
        "Ann: [00:00:01] Hello there.",
        "Zoë: [00:00:06] Hi Ann.",
    ]
    assert (5, 9, "Hi Ann.") in read_grid(files["textgrid"])["Zoë"]
    assert read_eaf(files["eaf"])["Ann"] == [(1000, 6000, "Hello there."), (12000, 14000, "Bye.")]
    for kind in ("json", "vtt"):
        assert [s.text for s in read_transcript(files[kind], "talk")] == [b for _, b in expected]


def test_real_whisper_output_keeps_every_word_in_order(tmp_path):
    source = Path(__file__).parents[2] / "data/demo/test01_near.json"
    reference = read_rttm(Path(__file__).parents[2] / "data/demo/test/ref.rttm")[source.stem]
    options = {"format": ("srt", "vtt"), "transcript": source}
    subrip, vtt = write_exports(make_diarization(reference, 80), tmp_path, **options)
    words = json.loads(source.read_bytes())["text"].split()
    assert [w for _, _, text in read_srt(subrip) for w in text.split()[1:]] == words
    cues = webvtt.read(str(vtt))
    assert [word for cue in cues for word in cue.text.split()] == words
    assert {cue.voice for cue in cues} == {turn.speaker for turn in reference}


def test_exclusive_form_has_no_overlap_even_after_bridging(tmp_path):
    files = export_all(tmp_path, [*TURNS, (2.9, 3.4, "Bo"), (12.5, 13, "Bo")], exclusive=True)
    expected = [(1, 3, "Ann"), (3, 3.4, "Bo"), (3.4, 6, "Ann"), (6, 9, "Zoë"), (12, 14, "Ann")]
    assert [turn[:3] for turn in read_annotation(files["rttm"], "talk")] == expected
    assert read_srt(files["srt"]) == expected


def test_markup_quotes_and_formulas_stay_text(tmp_path):
    name, words = '=A<b>"&"</b>', r"+1 <i>a</i> --> &amp; C:\new {\p1}"
    transcript = write_whisper_json(tmp_path / "t.json", [(words + "\x07", 1, 2)])
    files = export_all(tmp_path, [(1, 3, name)], transcript=transcript)
    (row,) = read_rows(files["csv"])
    assert (row["speaker"], row["text"]) == (f"'{name}", f"'{words}")
    (cue,) = webvtt.read(str(files["vtt"]))
    assert cue.voice == name
    assert cue.text.replace("\n", " ").replace("\u2060", "") == words
    assert read_eaf(files["eaf"]) == {name: [(1000, 3000, words)]}
    doubled = name.replace('"', '""')  # this reader undoes Praat's quoting in labels only
    assert read_grid(files["textgrid"])[doubled][1] == (1, 3, words)
    assert [turn.speaker for turn in read_annotation(files["textgrid"], "talk")] == [name]


@pytest.mark.parametrize(
    "name", ["speaker", "Default", "notes", "Bo - words", "Speaker: noise", ";;x", "a\x07b"]
)
def test_any_name_is_read_back(tmp_path, name):
    transcript = write_whisper_json(tmp_path / "t.json", WORDS[:1])
    files = export_all(tmp_path, [(1, 3, name)], transcript=transcript)
    expected = {
        "rttm": sanitize_field(name),
        "textgrid": name,
        "eaf": name.replace("\x07", "\ufffd"),
    }
    for kind, speaker in expected.items():
        assert [turn[:3] for turn in read_annotation(files[kind], "talk")] == [(1, 3, speaker)]


def test_no_speech_gives_valid_empty_files(tmp_path):
    files = export_all(tmp_path, [])
    assert files["rttm"].read_bytes() == files["srt"].read_bytes() == b""
    assert len(webvtt.read(str(files["vtt"]))) == 0
    assert read_annotation(files["textgrid"], "talk") == read_annotation(files["eaf"], "talk") == []


def test_words_survive_where_no_speech_was_found(tmp_path, caplog):
    files = export_all(tmp_path, [], transcript=write_whisper_json(tmp_path / "t.json"))
    assert "no speech was found" in caplog.text
    labels = [label for _, _, label in read_eaf(files["eaf"])["unknown"]]
    assert " ".join(labels) == "Hello there. Hi Ann. Bye."


def test_reruns_give_the_same_bytes(tmp_path):
    first = {kind: path.read_bytes() for kind, path in export_all(tmp_path).items()}
    assert first == {kind: path.read_bytes() for kind, path in export_all(tmp_path).items()}


def test_a_transcript_is_never_read_in_vain(tmp_path):
    options = {"transcript": write_whisper_json(tmp_path / "talk.json")}
    _, text = write_exports(make_diarization(TURNS), tmp_path, **options)
    assert text.name == "talk.speakers.txt" and "Zoë: Hi Ann." in text.read_text("utf-8")


@pytest.mark.parametrize(
    "name", ["my talk.json", "my_talk.JSON", "my talk.m4a.json", "monday/my talk.json"]
)
def test_transcripts_in_a_directory_are_matched_by_id(tmp_path, caplog, name):
    (directory := tmp_path / "words").mkdir()
    write_whisper_json(directory / name)
    (directory / "my talk.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nNo word times\n")
    options = {"format": ("txt",), "transcript": directory}
    diarization = make_diarization(TURNS, recording="my_talk", audio=Path("monday/my talk.m4a"))
    assert "Hi Ann." in write_exports(diarization, tmp_path, **options)[0].read_text("utf-8")
    write_exports(make_diarization(TURNS, recording="talk"), tmp_path, **options)
    assert "no words for talk" in caplog.text


@pytest.mark.parametrize("tag", ["transcript", "en", "pt-BR"])
def test_zooms_and_youtubes_names_are_found(tmp_path, tag):
    (tmp_path / f"talk.{tag}.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:02.000\nHello\n")
    write_whisper_json(tmp_path / "talk.info.json")
    files = export_all(tmp_path, transcript=tmp_path)
    assert [row["text"] for row in read_rows(files["csv"])] == ["Hello"]


def test_our_own_json_does_not_hide_the_users_transcript(tmp_path):
    options = {"format": ("json",), "transcript": tmp_path}
    for word in ("first", "second"):
        (tmp_path / "talk.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{word}\n")
        (path,) = write_exports(make_diarization(TURNS), tmp_path, **options)
        assert json.loads(path.read_bytes())["segments"][0]["text"] == word


def test_transcripts_that_cannot_fit_are_refused_first(tmp_path):
    def check_transcript(transcript, *ids):
        TranscriptProvider(dict.fromkeys(ids), Settings(transcript=transcript)).check_inputs()

    with pytest.raises(InputError, match="one transcript for 2 recordings"):
        check_transcript(write_whisper_json(tmp_path / "c.json"), "a", "b")
    with pytest.raises(InputError, match=r"no transcript is named after a recording, as a\.json"):
        check_transcript(tmp_path, "a", "b")
    with pytest.raises(InputError, match="No such file"):
        check_transcript(tmp_path / "typo.json", "a")
    (tmp_path / "all.ctm").write_text("a 1 0 1 yes\nb 1 0 1 no\n")
    check_transcript(tmp_path / "all.ctm", "a", "b")
    with pytest.raises(InputError, match="holds none of the recordings"):
        check_transcript(tmp_path / "all.ctm", "c", "d")


def test_one_ctm_is_read_once_for_a_batch_and_may_lack_a_recording(tmp_path):
    (path := tmp_path / "all.ctm").write_text("a 1 1 1 yes\nb 1 1 1 no\n")
    transcripts = TranscriptProvider(dict.fromkeys("abc"), Settings(transcript=path))
    transcripts.check_inputs()
    path.write_text("")
    a, b, c = (
        transcripts.attach_transcript(make_diarization(TURNS, recording=name)) for name in "abc"
    )
    assert (a.segments[0].text, b.segments[0].text) == ("yes", "no")
    assert c.segments is None and not c.transcript_error


def test_of_two_languages_the_given_one_is_taken(tmp_path):
    for code in ("de", "en-GB"):
        (tmp_path / f"talk.{code}.vtt").write_text(f"WEBVTT\n\n00:01.000 --> 00:02.000\n{code}\n")

    def attach_in_language(language):
        settings = Settings(transcript=tmp_path, language=language)
        return TranscriptProvider({"talk": None}, settings).attach_transcript(
            make_diarization(TURNS)
        )

    assert attach_in_language("en").segments[0].text == "en-GB"
    assert "give --language" in attach_in_language(None).transcript_error


def test_words_far_from_speech_are_in_every_format(tmp_path):
    words = [*WORDS, (" Thanks.", 25, 26)]
    files = export_all(tmp_path, transcript=write_whisper_json(tmp_path / "t.json", words))
    assert read_eaf(files["eaf"])["unknown"] == [(25000, 26000, "Thanks.")]
    assert read_docx(files["docx"])[-1] == "unknown: [00:00:25] Thanks."
    assert "Thanks." in files["html"].read_text("utf-8")


def test_format_libraries_are_imported_only_when_needed():
    code = "import sys, floorholder.exports.files; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"docx", "praatio", "pympi", "pysubs2", "scipy", "pandas"} & set(modules)
