"""The parameters that clients may send. None is a path, a URL or a model on the server."""

import base64
import re
from typing import Annotated, Any, Literal, Self, get_origin

from fastapi import UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator
from starlette.datastructures import ImmutableMultiDict

from floorholder import shipped
from floorholder.common.arrays import SAMPLE_RATE
from floorholder.config.parsing import TYPES
from floorholder.config.settings import ChannelMode, Format
from floorholder.server.limits import MAX_KNOWN_SPEAKERS, MAX_STREAM_CHANNELS
from floorholder.streaming.schedule import DEFAULT_LATENCY

_DATA_URL = re.compile(r"data:[^,]*;base64,(.*)", re.DOTALL)


def _decode_data_url(value: object) -> bytes:
    if not (isinstance(value, str) and (match := _DATA_URL.fullmatch(value))):
        raise ValueError("expected a data URL, such as data:audio/wav;base64,...")
    return base64.b64decode(match[1])


LanguageTag = Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*$")]
ShortText = Annotated[str, Field(max_length=200)]
Clip = Annotated[bytes, BeforeValidator(_decode_data_url)]


class Parameters(BaseModel):
    """A field that has the name of a setting overrides the server's, if the client sends it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    channels: ChannelMode | None = None
    num_speakers: int | None = None
    min_speakers: int | None = None
    max_speakers: int | None = None
    merge_bias: float | None = None
    name_threshold: float | None = None
    min_pause: float | None = None

    @classmethod
    def from_fields(cls, fields: ImmutableMultiDict[str, Any]) -> Self:
        """A list is a repeated field, whose name may end in []. An empty field is absent."""
        values: dict[str, Any] = {}
        for key, value in fields.multi_items():
            if value == "":
                continue
            name = key.removesuffix("[]")
            if name in cls.model_fields and get_origin(cls.model_fields[name].annotation) is list:
                values.setdefault(name, []).append(value)
            else:
                values[name] = value
        return cls.model_validate(values)

    def get_overrides(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set & TYPES.keys()}


class StreamQuery(Parameters):
    sample_rate: int = SAMPLE_RATE
    channel_count: int = Field(1, ge=1, le=MAX_STREAM_CHANNELS)
    latency: float = DEFAULT_LATENCY


class UploadForm(Parameters):
    file: UploadFile
    language: LanguageTag | None = None
    prompt: str = Field("", max_length=10_000, description="Terms or text to prompt Whisper with")
    keywords: list[ShortText] = Field([], description="More terms")
    known_speaker_names: list[ShortText] = Field([], max_length=MAX_KNOWN_SPEAKERS)
    known_speaker_references: list[Clip] = Field([], description="A data URL for each name")


class DiarizationForm(UploadForm):
    format: Format = "json"
    words: bool = Field(False, description="Whether to run the server's Whisper too")
    audio_track: int | None = None
    exclusive: bool = False
    roles: str | None = Field(None, description=" or ".join(shipped.ROLE_MODELS))

    @field_validator("roles")
    @classmethod
    def _validate_roles(cls, name: str) -> str:
        if name not in shipped.ROLE_MODELS:
            raise ValueError(f"expected one of {', '.join(shipped.ROLE_MODELS)}")
        return name

    def get_overrides(self) -> dict[str, Any]:
        without_words = {} if self.words else {"transcribe": None, "vocabulary": None}
        return super().get_overrides() | without_words | {"format": self.format}


class TranscriptionForm(UploadForm):
    """OpenAI's fields that select a model or tune its decoding are accepted and ignored."""

    model_config = ConfigDict(extra="ignore")

    response_format: Literal["json", "diarized_json", "verbose_json", "text", "srt", "vtt"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = Field(["segment"])
    languages: list[LanguageTag] = Field([], description="With several, the language is detected")
    stream: bool = False

    def get_overrides(self) -> dict[str, Any]:
        hint = {"language": self.languages[0]} if len(self.languages) == 1 else {}
        return hint | super().get_overrides()
