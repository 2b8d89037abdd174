"""`floorholder download`: fill the caches, for a machine with no network."""

import argparse
import logging

from floorholder.config.parsing import make_settings

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "the voice model to fetch beside the segmenter (default: large)"
    add("--voice-model", metavar="small|large|REPOSITORY", default="large", help=text)
    add("--transcribe", metavar="SIZE|REPOSITORY", help="a Whisper to fetch too, such as small")


def run(arguments: argparse.Namespace) -> int:
    from floorholder.hub.segmenter import load_graphs
    from floorholder.models.voice_model import load_extractor, select_voice_model

    settings = make_settings(voice_model=arguments.voice_model, transcribe=arguments.transcribe)
    load_graphs()
    logger.info("the segmenter is in the cache")
    if settings.transcribe:
        from floorholder.transcripts.whisper import Whisper

        Whisper(settings.transcribe, require_cache=True)
        logger.info("Whisper %s is in the cache", settings.transcribe)
    # Last, because runs can do without it.
    voice_model = select_voice_model(settings)
    load_extractor(voice_model)
    logger.info("the voice model %s is ready", voice_model.name)
    return 0
