#!/usr/bin/env python3
"""The baseline for --transcribe: faster-whisper alone, with its VAD and word times.

Reads the recordings in AUDIO. Writes OUT/<recording>.json, for use as --transcript. It runs the
same 8-bit weights on one thread, with faster-whisper's default decoding options.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from faster_whisper import WhisperModel

from floorholder.audio.discovery import find_recordings
from floorholder.audio.reading import read_mono
from floorholder.common.console import Parser, run_program
from floorholder.formats.text import write_text
from floorholder.hub.whisper import find_whisper, get_ctranslate2_directory


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("audio", metavar="AUDIO", type=Path)
    parser.add_argument("output_directory", metavar="OUT", type=Path)
    parser.add_argument("--transcribe", default="small", help="default: %(default)s")
    arguments = parser.parse_args()
    directory = get_ctranslate2_directory(find_whisper(arguments.transcribe))
    model = WhisperModel(str(directory), "cpu", compute_type="int8", cpu_threads=1)
    for recording, path in find_recordings([arguments.audio]).items():
        segments, _ = model.transcribe(read_mono(path), vad_filter=True, word_timestamps=True)
        text = json.dumps([asdict(segment) for segment in segments])
        write_text(arguments.output_directory / f"{recording}.json", text)


if __name__ == "__main__":
    sys.exit(run_program(main))
