"""The transcript formats of ASR services and editors, as data for `service_reader.py`.

A path is a dotted list of keys. `*` is every item of a list, `0` its first item, and `{}` every
value of an object. Of alternatives separated by `|`, the first that exists is used. Keys match
without case, spaces and underscores, so one path covers a REST API and its SDKs.
"""

import re
from typing import NamedTuple


class ServiceFormat(NamedTuple):
    name: str
    signature: str
    """A path that exists only in this format."""
    phrases: str = ""
    """From the document. Empty means that the document is the only phrase."""
    words: str = ""
    """From a phrase."""
    phrase_text: str = ""
    """From a phrase. It is used if there are no words, or if `prefers_phrase_text`."""
    # These paths are from a word or from a phrase.
    text: str = ""
    start: str = ""
    end: str = ""
    duration: str = ""
    speaker: str = ""
    channel: str = ""

    unit: float = 1.0
    """Seconds in one unit of a numeric time."""
    needs_unit_check: bool = False
    """Other formats have the same keys in seconds, so the times must look like milliseconds."""
    prefers_phrase_text: bool = False
    """The words lack the phrase's punctuation and numerals."""
    has_channel_phrases: bool = False
    """Each phrase is a channel, which has no name."""
    has_summary_phrase: bool = False
    """The last phrase may repeat all the words, with their speakers."""
    reading_separator: str = ""
    """In a word, it precedes the pronunciation."""


_GOOGLE_RESULTS = (
    "results.*",
    "response.results.*",
    "results.{}.transcript.results.*",
    "results.{}.inlineResult.transcript.results.*",
    "response.results.{}.inlineResult.transcript.results.*",
)
_ASSEMBLY_WORDS = (
    "words.*",
    "sentences.*.words.*",
    "paragraphs.*.words.*",
    "utterances.*.words.*",
    "*.words.*",
    "*",
)

JSON_FORMATS = (
    ServiceFormat(
        "Amazon Transcribe",
        signature="results.channelLabels.channels|results.items",
        phrases="results.channelLabels.channels.*|results",
        words="items.*",
        text="alternatives.0.content",
        start="startTime",
        end="endTime",
        speaker="speakerLabel",
        channel="channelLabel",
    ),
    ServiceFormat(
        "Deepgram",
        signature="results.channels",
        phrases="results.channels.*.alternatives.0",
        words="words.*",
        text="punctuatedWord|word",
        start="start",
        end="end",
        speaker="speaker",
        has_channel_phrases=True,
    ),
    ServiceFormat(
        "Speechmatics",
        signature="results.*.alternatives.0.content|metadata.transcriptionConfig",
        words="results.*",
        text="alternatives.0.content",
        start="startTime",
        end="endTime",
        speaker="alternatives.0.speaker",
        channel="channel",
    ),
    ServiceFormat(
        "Google Speech-to-Text",
        signature="|".join(f"{path}.alternatives" for path in _GOOGLE_RESULTS),
        phrases="|".join(_GOOGLE_RESULTS),
        words="alternatives.0.words.*",
        phrase_text="alternatives.0.transcript",
        text="word",
        start="startTime|startOffset",
        end="endTime|endOffset|resultEndTime|resultEndOffset",
        speaker="speakerLabel|speakerTag",
        channel="channelTag",
        has_summary_phrase=True,
        reading_separator="|",
    ),
    ServiceFormat(
        "Azure batch transcription",
        signature="recognizedPhrases",
        phrases="recognizedPhrases.*",
        words="nBest.0.displayWords.*|nBest.0.words.*",
        phrase_text="nBest.0.display",
        text="displayText|word",
        start="offsetInTicks",
        duration="durationInTicks",
        speaker="speaker",
        channel="channel",
        unit=1e-7,
        prefers_phrase_text=True,
    ),
    ServiceFormat(
        "Azure fast transcription",
        signature="phrases.*.offsetMilliseconds|combinedPhrases",
        phrases="phrases.*",
        words="words.*",
        phrase_text="text",
        text="text",
        start="offsetMilliseconds",
        duration="durationMilliseconds",
        speaker="speaker",
        channel="channel",
        unit=1e-3,
        prefers_phrase_text=True,
    ),
    ServiceFormat(
        "Azure Speech SDK",
        signature="*.recognitionStatus|recognitionStatus",
        phrases="*|",
        words="nBest.0.words.*",
        phrase_text="displayText|nBest.0.display",
        text="word",
        start="offset",
        duration="duration",
        speaker="speakerId",
        unit=1e-7,
        prefers_phrase_text=True,
    ),
    ServiceFormat(
        "Rev",  # Rev AI has seconds, and Rev's editor hh:mm:ss,mmm
        signature="monologues.*.elements",
        phrases="monologues.*",
        words="elements.*",
        text="value",
        start="ts|timestamp",
        end="endTs|endTimestamp",
        speaker="speakerName|speakerInfo.displayName|speaker",
    ),
    ServiceFormat(
        "ElevenLabs",
        signature="words.*.type|transcripts.*.words",
        phrases="transcripts.*|",
        words="words.*",
        text="text|word",
        start="start",
        end="end",
        speaker="speakerId|speaker",
        channel="channelIndex",
    ),
    ServiceFormat(
        "an editor's segments, such as Premiere's or ElevenLabs'",
        signature="segments.*.words.0.duration|segments.*.startTime",
        phrases="segments.*",
        words="words.*",
        phrase_text="text",
        text="text|word",
        start="startTime|start",
        end="endTime|end",
        duration="duration",
        speaker="speaker.name",
        prefers_phrase_text=True,
    ),
    ServiceFormat(
        "AssemblyAI",
        signature="|".join(f"{path}.confidence" for path in _ASSEMBLY_WORDS) + "|audioDuration",
        words="|".join(_ASSEMBLY_WORDS),
        text="text",
        start="start",
        end="end",
        speaker="speaker",
        channel="channel",
        unit=1e-3,
        needs_unit_check=True,
    ),
)

# These read the rows of a table, or the paragraphs that PARAGRAPH_HEADERS find.
_ROWS = ServiceFormat(
    "a table in seconds or timecode, such as Premiere's CSV",
    signature="*",
    phrases="*",
    phrase_text="text",
    start="start|startTime",
    end="end|endTime",
    speaker="speakerName|speaker",
)
ROW_FORMATS = (_ROWS._replace(name="Whisper's TSV", unit=1e-3, needs_unit_check=True), _ROWS)

_CLOCK = r"(?P<start>(?:\d+:)?\d+:\d\d(?:[.,]\d+)?)"
PARAGRAPH_HEADERS = {
    "Otter": re.compile(rf"(?:(?P<speaker>\S.{{0,60}}?)(?: {{2,}}|\t))?{_CLOCK}"),
    "Rev": re.compile(rf"(?P<speaker>[^()]{{0,60}}?) ?\({_CLOCK}\):\s*(?P<text>.*)"),
    "Rev AI": re.compile(rf"(?P<speaker>Speaker \d+)\s{{2,}}{_CLOCK}\s+(?P<text>.+)"),
}
"""Each matches a whole line that starts a paragraph of a text file."""
FOOTERS = ("Transcribed by https://otter.ai",)
