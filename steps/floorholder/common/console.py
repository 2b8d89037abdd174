"""Argument parsing, logging and exit statuses, for the command and the recipe's scripts."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from floorholder.common.errors import InputError, format_error

logger = logging.getLogger("floorholder")

# A shell's statuses for SIGINT and SIGPIPE.
INTERRUPTED = 130
PIPE_CLOSED = 141


class Parser(argparse.ArgumentParser):
    """Rejects abbreviations, which new options would break, and reports an error in one line."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(allow_abbrev=False, **arguments)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see {self.prog} --help\n")


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        if record.levelno < logging.WARNING:
            return record.message
        return f"{record.levelname.lower()}: {' '.join(record.message.splitlines())}"


def setup_logging() -> None:
    """Log to standard error: this project from the INFO level, other libraries from WARNING."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler])
    for name in ("floorholder", "libs", "__main__"):
        logging.getLogger(name).setLevel(logging.INFO)


def run_program(main: Callable[[], int | None]) -> int:
    """Run `main` with logging, and return the exit status. Input errors print no traceback."""
    setup_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        try:
            return main() or 0
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (InputError, OSError, MemoryError) as error:
        logger.error("%s", format_error(error))
        return 1
