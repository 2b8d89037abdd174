"""No recording may get another recording's words."""

import json

import pytest

from conversation import make_diarization
from floorholder.config.settings import Settings
from floorholder.transcripts.providers import TranscriptProvider

CUE = "WEBVTT\n\n00:01.000 --> 00:02.000\n{}\n"


def read_batch(recordings, transcript, **options):
    """Each recording's text, its error, or None."""
    provider = TranscriptProvider(recordings, Settings(transcript=transcript, **options))
    provider.check_inputs()
    results = (
        provider.attach_transcript(make_diarization([(0, 3, "A")], recording=name, audio=audio))
        for name, audio in recordings.items()
    )
    return [
        r.transcript_error or (r.segments and " ".join(s.text for s in r.segments)) for r in results
    ]


def write_manifest(path, texts):
    lines = (
        {"audio_filepath": audio, "word": [{"word": text, "start": 1, "end": 2}]}
        for audio, text in texts.items()
    )
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


@pytest.fixture
def namesakes(tmp_path):
    return {f"{day}-audio": tmp_path / day / "audio.wav" for day in ("mon", "tue")}


@pytest.mark.parametrize(
    "template", ["{}/audio.wav", "/elsewhere/{}/audio.flac", r"C:\{}\audio.wav"]
)
def test_manifest_entries_are_matched_by_directory(tmp_path, namesakes, template):
    texts = {template.format(day): day for day in ("mon", "tue")}
    manifest = write_manifest(tmp_path / "all.json", texts)
    assert read_batch(namesakes, manifest) == ["mon", "tue"]
    assert read_batch({"audio": namesakes["tue-audio"]}, manifest) == ["tue"]
    write_manifest(manifest, {template.format("mon"): "mon"})
    assert read_batch(namesakes, manifest) == ["mon", None]


def test_ambiguous_names_are_errors(tmp_path, namesakes):
    manifest = write_manifest(tmp_path / "all.json", {"a/audio.wav": "a", "b/audio.wav": "b"})
    (error,) = read_batch({"audio": namesakes["mon-audio"]}, manifest)
    assert "both a/audio.wav and b/audio.wav could be audio" in error
    (ctm := tmp_path / "all.ctm").write_text("audio 1 1 1 yes\n")
    assert all("audio could be" in error for error in read_batch(namesakes, ctm))
    (tmp_path / "audio.wav.vtt").write_text(CUE.format("yes"))
    assert all("could be the transcript of" in error for error in read_batch(namesakes, tmp_path))


@pytest.mark.parametrize("tag", ["JS", "DE", "en-GB"])
def test_a_tag_that_is_part_of_another_recordings_name_is_no_language(tmp_path, tag):
    recordings = {name: tmp_path / f"{name}.wav" for name in ("visit", f"visit.{tag}")}
    for path in recordings.values():
        path.touch()
    (tmp_path / f"visit.{tag}.vtt").write_text(CUE.format("other"))
    assert read_batch(recordings, tmp_path) == [None, "other"]


def test_only_language_codes_are_tags_and_notes_rank_last(tmp_path):
    for tag in ("JS", "en-GB", "en-US"):
        (tmp_path / f"talk.{tag}.vtt").write_text(CUE.format(tag))
    (tmp_path / "talk.txt").write_text("Notes without times.")
    recordings = {"talk": tmp_path / "talk.wav"}
    assert read_batch(recordings, tmp_path, language="en-us") == ["en-US"]
    assert "talk.en-GB.vtt and talk.en-US.vtt" in read_batch(recordings, tmp_path)[0]
