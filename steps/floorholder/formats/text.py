"""Reading and writing text files: UTF-8 whatever the locale, and never half-written."""

import json
import logging
import math
import os
import re
import shutil
import socket
import time
import unicodedata
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_HOURS, MAX_SECONDS, MAX_TEXT_BYTES

logger = logging.getLogger(__name__)

_NOT_BLANK = re.compile(r"\S")
NON_XML_CHARACTERS = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_PARTIAL_NAME = re.compile(r"\.(?:([0-9a-f]+)-(\d+)-)?[0-9a-f]{32}\.partial")
_MAX_PARTIAL_AGE_SECONDS = 24 * 3600


def read_bytes(path: Path | str) -> bytes:
    """A whole file that is meant to be text."""
    try:
        with Path(path).open("rb") as file:
            if os.fstat(file.fileno()).st_size <= MAX_TEXT_BYTES:
                return file.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    raise InputError(f"{path}: larger than the limit of {MAX_TEXT_BYTES >> 20} MB for text")


def read_text(path: Path | str, replaces_invalid: bool = False) -> str:
    """A whole file, with LF line ends and no byte order mark.

    Bytes that are not UTF-8 are an error, or with `replaces_invalid` become U+FFFD.
    """
    data = read_bytes(path)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        if not replaces_invalid or b"\0" in data:
            raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
        logger.warning("%s:%d: some text is not UTF-8; put U+FFFD in its place", path, line)
        text = data.decode("utf-8-sig", "replace")
    return re.sub(r"\r{1,2}\n|\r", "\n", text)  # scripts on Windows often double the CR


def parse_json(text: str, path: Path) -> Any:
    with _convert_json_errors(path):
        return json.loads(text, strict=False)


def parse_json_values(text: str, path: Path) -> list[Any]:
    """One or more, one after the other, as in JSON Lines."""
    decoder, offset = json.JSONDecoder(strict=False), 0
    values: list[Any] = []
    with _convert_json_errors(path):
        while (start := _NOT_BLANK.search(text, offset)) or not values:
            value, offset = decoder.raw_decode(text, start.start() if start else 0)
            values.append(value)
    return values


@contextmanager
def _convert_json_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError, ValueError:
        raise InputError(
            f"{path}: its JSON is nested too deeply, or has a number with too many digits"
        ) from None


def read_lines(
    path: Path | str, strip: str | None = None, replaces_invalid: bool = False
) -> Iterator[tuple[int, str]]:
    """The number, from 1, and the stripped text of each line that is not blank."""
    # Files joined with cat keep their byte order marks.
    for number, line in enumerate(
        read_text(path, replaces_invalid).replace("\ufeff", "").split("\n"), 1
    ):
        if line.strip():
            yield number, line.strip(strip)


def is_comment(line: str) -> bool:
    """Whether a line starts with `#` as a word of its own. `#12` may be a recording."""
    return not line.split(maxsplit=1)[0].strip("#")


def parse_seconds(field: str, name: str) -> float:
    """A time within the limit, or a ValueError that names the field `name`."""
    try:
        seconds = float(field)
    except ValueError:
        seconds = math.nan
    if 0 <= seconds <= MAX_SECONDS:
        return seconds
    if seconds < 0:
        raise ValueError(f"{name} {field} is negative")
    if seconds > MAX_SECONDS:
        raise ValueError(f"{name} {field} is past the limit of {MAX_HOURS} hours; give seconds")
    raise ValueError(f"{name} {field!r} is not a number of seconds such as 12.5")


def sanitize_field(name: str) -> str:
    """A name as one field of a line that is split at white space.

    It is composed (NFC), as macOS decomposes accents in file names. A leading `;;`, which starts
    a comment in RTTM, becomes `_;`.
    """
    field = unicodedata.normalize("NFC", "_".join(name.split()))
    return f"_{field[1:]}" if field.startswith(";;") else field


@contextmanager
def atomic_write(path: Path | str, is_private: bool = False) -> Iterator[IO[bytes]]:
    """Open a temporary file that is renamed to `path` on success, creating its directory.

    A file that is replaced keeps its permissions. If `is_private`, only the owner has any.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_partial_files_once(path.parent.absolute())
    partial = path.with_name(f".{_get_host_id()}-{os.getpid()}-{uuid.uuid4().hex}.partial")
    try:
        partial.touch(0o600 if is_private else 0o666)
        with partial.open("wb") as file:
            if not is_private:
                with suppress(OSError):  # there is no such file, or no permissions on this disk
                    shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    except OSError as error:
        # A full disk names no file, and the temporary name would tell the user nothing.
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(directory: Path) -> None:
    """Those that a killed `atomic_write` left: of a dead process on this host, or a day old."""
    for path in directory.glob(".*.partial"):
        with suppress(OSError):  # another process may remove it first
            if (match := _PARTIAL_NAME.fullmatch(path.name)) and (
                (match[1] == _get_host_id() and not _is_running(int(match[2])))
                or time.time() - path.stat().st_mtime > _MAX_PARTIAL_AGE_SECONDS
            ):
                path.unlink()


_remove_partial_files_once = lru_cache(maxsize=256)(remove_partial_files)


def _get_host_id() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):x}"


def _is_running(process_id: int) -> bool:
    try:
        if os.name == "posix":  # on Windows, signal 0 is Ctrl-C
            os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


def write_text(path: Path | str, text: str, is_private: bool = False) -> None:
    with atomic_write(path, is_private) as file:
        file.write(encode_text(text))


def encode_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file name may hold undecodable bytes
