"""`floorholder enroll`: add a speaker's voiceprints to a directory, for speaker identification."""

import argparse
from dataclasses import fields, replace
from pathlib import Path

from floorholder.common.errors import InputError
from floorholder.config import parsing
from floorholder.config.settings import Settings

MODEL_OPTIONS = ("voice_model", "segmenter", "models", "audio_track")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="what to call the person")
    add("audio", metavar="AUDIO", nargs="+", type=Path, help="clips of them: files or directories")
    add("--voices", metavar="DIR", required=True, help="the directory to add them to")
    add("--rttm", metavar="FILE", type=Path, help="labels of AUDIO that holds others too")
    add("--speaker", metavar="LABEL", help="the person's label in --rttm (default: NAME)")
    add("--config", metavar="FILE", help="a file of --name=value lines, as for diarize")
    for field in fields(Settings):
        if field.name in MODEL_OPTIONS:
            keywords = {"metavar": field.metadata["metavar"] or "N", "help": field.metadata["help"]}
            add(parsing.format_flag(field.name), default=argparse.SUPPRESS, **keywords)


def run(arguments: argparse.Namespace) -> int:
    from floorholder.audio.discovery import find_recordings
    from floorholder.audio.recording import Recording
    from floorholder.models.loading import load_models
    from floorholder.pipeline.enrollment import enroll_speaker

    settings = parsing.settings_from_arguments(arguments)
    if settings.voices is None:
        raise InputError("--voices needs a directory")
    paths = find_recordings(arguments.audio)
    enroll_speaker(
        arguments.name,
        {name: Recording.from_file(path, settings.audio_track) for name, path in paths.items()},
        settings.voices,
        settings,
        load_models(replace(settings, voices=None)),
        arguments.rttm,
        arguments.speaker,
    )
    return 0
