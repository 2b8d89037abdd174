"""Selection and loading of the speaker embedding model."""

import logging
import os
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from floorholder import shipped
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings
from floorholder.hub.voice_model import find_default_model, find_voice_model
from floorholder.models.versions import compute_file_version, get_component_name

if TYPE_CHECKING:
    from floorholder.embedding.extractor import EmbeddingExtractor, EmbeddingNetwork

logger = logging.getLogger(__name__)

VOICE_MODEL_VARIABLE = "FLOORHOLDER_VOICE_MODEL"
"""The environment variable that names the voice model of runs whose settings name none."""
_DEFAULT_MODEL_LOCK = threading.Lock()


class VoiceModel(NamedTuple):
    name: str | None
    """The `--voice-model` in effect. None for `embedding=` and for the papers' system."""
    version: str
    """What stored back ends, role models and voiceprints record."""
    path: Path = shipped.VOICE
    custom_extractor: EmbeddingExtractor | None = None


def select_voice_model(
    settings: Settings, custom_extractor: EmbeddingExtractor | None = None
) -> VoiceModel:
    """The model that the settings name. The default is `large`, or `small` if that is unusable."""
    if not settings.is_neural:
        return VoiceModel(None, "paper")
    if custom_extractor:
        if settings.voice_model:
            raise InputError("embedding= and voice_model= both name the extractor; give one")
        version = get_component_name(custom_extractor)
        return VoiceModel(None, version, custom_extractor=custom_extractor)
    if name := settings.voice_model or os.environ.get(VOICE_MODEL_VARIABLE):
        path = find_voice_model(name)
    else:
        with _DEFAULT_MODEL_LOCK:
            name, path = _select_default_model()
    return VoiceModel(name, compute_file_version(path), path)


def load_extractor(model: VoiceModel) -> EmbeddingExtractor:
    if model.name in (None, "small"):
        return model.custom_extractor or load_shipped_network()
    return _open_model_file(model.path, model.version)


def is_pretrained(model: VoiceModel) -> bool:
    """Whether the model embeds sampled segments, so that the shipped network runs beside it."""
    if model.name in (None, "small", "large"):
        return model.name == "large"
    from floorholder.embedding.pretrained import PretrainedExtractor

    return isinstance(load_extractor(model), PretrainedExtractor)


def accepts_version(model: VoiceModel, stored_version: str) -> bool:
    """Whether a back end or role model that records `stored_version` may be used with `model`.

    One that was fitted for a shipped network is valid wherever the shipped network runs.
    """
    if stored_version == model.version:
        return True
    shipped_versions = *shipped.RELEASED_VOICES, compute_file_version(shipped.VOICE)
    return stored_version in shipped_versions and (model.name == "small" or is_pretrained(model))


@cache
def load_shipped_network() -> EmbeddingNetwork:
    from floorholder.common.onnx_session import open_session
    from floorholder.embedding.extractor import EmbeddingNetwork

    return EmbeddingNetwork(open_session(shipped.VOICE.read_bytes()))


@lru_cache(maxsize=1)
def _open_model_file(path: Path, version: str) -> EmbeddingExtractor:
    """`version` is part of the cache key, as the file may be replaced."""
    from floorholder.embedding.pretrained import open_voice_model

    return open_voice_model(path.read_bytes(), str(path), version)


@cache
def _select_default_model() -> tuple[str, Path]:
    """Cached, so that a process attempts the download, and warns, only once."""
    try:
        path = find_default_model()
        _open_model_file(path, compute_file_version(path))
    except InputError as error:
        logger.warning("using the voice model small, as large is unavailable: %s", error)
        return "small", shipped.VOICE
    return "large", path
