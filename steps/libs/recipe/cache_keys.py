"""The digests in cache keys: of a stage's options and models, and of the audio."""

from dataclasses import replace
from pathlib import Path

from floorholder.common.hashing import compute_digest, compute_file_digest
from floorholder.config.parsing import STAGES
from floorholder.config.settings import Settings
from floorholder.models.versions import compute_model_versions
from floorholder.models.voice_model import select_voice_model
from floorholder.naming.voiceprints import SUFFIX
from floorholder.storage.manifest import load_manifest
from libs.kaldi.matrix_directory import get_file_state

STAGE_VERSIONS = {1: 2, 2: 1, 3: 1, 4: 3, 5: 3, 6: 1, 7: 2}
"""Increment a stage's version with any change of code that changes its output."""


def restrict_settings(settings: Settings, stage: int) -> Settings:
    """With the defaults of the options that only later stages use."""
    return replace(settings, **{k: getattr(Settings, k) for k in STAGES if STAGES[k] > stage})


def compute_stage_key(stage: int, settings: Settings) -> str:
    """A digest of the stage's version, options and models. Files count by content, not by path."""
    settings = restrict_settings(settings, stage)
    values = {name: getattr(settings, name) for name in STAGES if STAGES[name] == stage}
    values = {name: value for name, value in values.items() if not isinstance(value, Path | None)}
    values.pop("voice_model", None)
    if values.get("roles"):
        values["roles"] = True
    if settings.voices and stage == STAGES["voices"]:
        values["voices"] = sorted(map(compute_file_digest, settings.voices.glob(f"*{SUFFIX}")))
    for name in ("vocabulary", "anonymize"):
        if stage == STAGES[name] and (path := getattr(settings, name)):
            values[name] = compute_file_digest(path)
    voice_version = select_voice_model(settings).version if stage == 1 else ""
    versions = compute_model_versions(settings, stage, voice_version)
    return compute_digest([STAGE_VERSIONS[stage], values, versions])


def compute_audio_digest(path: Path, recording: str, features: Path) -> str:
    """The file is read only if its state has changed since `features` were extracted."""
    entry = load_manifest(features).get_latest_entry(recording)
    state, digest = (entry.metadata if entry else {}).get("audio", (None, ""))
    return str(digest) if state == get_file_state(path) else compute_file_digest(path)
