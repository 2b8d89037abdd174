"""The `floorholder` command.

A subcommand is a module in `commands` with `add_arguments(parser)` and `run(arguments) -> int`.
Only the requested one is imported.
"""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from floorholder.common.allocator import allow_allocator_tuning
from floorholder.common.console import Parser, run_program

COMMANDS = {
    "diarize": "find who spoke when in recordings",
    "stream": "diarize live audio, and print the turns as they are decided",
    "serve": "run the HTTP and WebSocket service",
    "enroll": "learn a person's voice, so that it gets their name",
    "download": "fetch the models now, for use with no network",
    "score": "compare an RTTM with a reference: DER and JER",
}


def main(argv: Sequence[str] | None = None) -> int:
    return run_program(lambda: _dispatch_command(sys.argv[1:] if argv is None else argv))


def program() -> int:
    """The entry point, which owns its process and may therefore tune the interpreter."""
    if sys.getfilesystemencoding() != "utf-8":  # names are UTF-8 whatever the locale
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin
    gc.set_threshold(100_000)  # imports make many objects, and next to no garbage
    allow_allocator_tuning()
    status = main()
    gc.freeze()
    return status


def _dispatch_command(argv: Sequence[str]) -> int:
    parser = Parser(prog="floorholder", description="Who spoke when, overlap included.")
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            command = import_module(f"floorholder.commands.{name}")
            command.add_arguments(subparser)
            return int(command.run(subparser.parse_intermixed_args(argv[1:])))
    return _run_without_command(parser, parser.parse_args(argv))


def _run_without_command(parser: Parser, arguments: argparse.Namespace) -> int:
    if not arguments.version:
        parser.print_help(sys.stderr)
        return 2
    from importlib.metadata import version

    print("floorholder", version("floorholder"))
    return 0
