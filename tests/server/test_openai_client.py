"""OpenAI's own client, with its response validation on. Whisper's decoding is replaced."""

import base64

import openai
import pytest
import srt
import webvtt
from openai.types import audio

from dialogue import BOB, read_solo_speech
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.datatypes.words import Word
from floorholder.hub.whisper import find_whisper
from floorholder.transcripts.whisper import Whisper

TEXT = "Hello there. Good morning."


@pytest.fixture
def whisper_calls(monkeypatch):
    """The language and the terms of each window that is decoded."""
    try:
        find_whisper("tiny")
    except InputError as error:
        pytest.skip(str(error))
    calls = []

    def transcribe_phrases(self, samples, language, require_confidence=False):
        calls.append((language, self.terms))
        return [
            [Word(" Hello", 0.3, 1.5), Word(" there.", 1.5, 2.8)],
            [Word(" Good", 3.8, 5.0), Word(" morning.", 5.0, 6.2)],
        ]

    monkeypatch.setattr(Whisper, "transcribe_phrases", transcribe_phrases)
    return calls


@pytest.fixture
def transcribe(start_server, whisper_calls, wav):
    http_client = start_server(Settings(transcribe="tiny"), "test-key")
    client = openai.OpenAI(
        base_url=http_client.base_url.join("/v1"),
        api_key="test-key",
        http_client=http_client,
        max_retries=0,
    )
    defaults = {"file": ("talk.wav", wav), "model": "gpt-4o-transcribe-diarize", "language": "en"}
    return lambda **fields: client.audio.transcriptions.create(**defaults | fields)


def validate_response(response, response_type):
    """The client constructs its models without validation."""
    return response_type.model_validate(response.to_dict(), strict=True)


def test_each_response_format(transcribe, whisper_calls):
    response = transcribe(response_format="diarized_json", chunking_strategy={"type": "server_vad"})
    diarized = validate_response(response, audio.TranscriptionDiarized)
    assert (diarized.text, diarized.duration) == (TEXT, 6.5)
    assert [(segment.speaker, segment.text) for segment in diarized.segments] == [
        ("A", " Hello there."),
        ("B", " Good morning."),
    ]
    assert validate_response(transcribe(), audio.Transcription).text == TEXT
    response = transcribe(
        response_format="verbose_json", timestamp_granularities=["word", "segment"]
    )
    verbose = validate_response(response, audio.TranscriptionVerbose)
    assert [word.word for word in verbose.words] == TEXT.split()
    assert (verbose.language, verbose.segments[1].start) == ("en", diarized.segments[1].start)
    assert transcribe(response_format="text") == TEXT + "\n"
    assert " ".join(cue.content for cue in srt.parse(transcribe(response_format="srt"))) == TEXT
    captions = webvtt.from_string(transcribe(response_format="vtt"))
    assert " ".join(caption.raw_text for caption in captions) == TEXT
    *segments, done = transcribe(response_format="diarized_json", stream=True)
    assert ([segment.speaker for segment in segments], done.text) == (["A", "B"], TEXT)
    assert len(whisper_calls) == 7  # no request finds the words of an earlier one


def test_known_speakers_language_and_prompt(transcribe, whisper_calls, encode_wav):
    clip = base64.b64encode(encode_wav(read_solo_speech(BOB, "test")[-96000:])).decode()
    response = transcribe(
        response_format="diarized_json",
        known_speaker_names=["A"],
        known_speaker_references=[f"data:audio/wav;base64,{clip}"],
        language="de",
        prompt="Müller GmbH",
        keywords=["Acme"],
    )
    assert [segment.speaker for segment in response.segments] == ["B", "A"]
    assert set(whisper_calls) == {("de", ("Acme", "Müller GmbH"))}
    segments = transcribe(response_format="diarized_json").segments
    assert [segment.speaker for segment in segments] == ["A", "B"]


def test_errors_become_the_clients_exceptions(transcribe):
    with pytest.raises(openai.BadRequestError) as error:
        transcribe(response_format="pdf")
    assert (error.value.param, error.value.type) == ("response_format", "invalid_request_error")
    for fields in {"file": ("a.wav", b"text")}, {"language": "xx"}:
        with pytest.raises(openai.BadRequestError):
            transcribe(**fields)
    with pytest.raises(openai.AuthenticationError):
        transcribe(extra_headers={"Authorization": "Bearer other"})
