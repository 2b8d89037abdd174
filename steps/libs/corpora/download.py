"""Resumable HTTP downloads."""

import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from floorholder.common.errors import InputError

_MAX_STALLED_ATTEMPTS = 4  # consecutive attempts that add no bytes
_BACKOFF_SECONDS = 2.0
_TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 1 << 16


def download_file(url: str, path: Path) -> Path:
    """Download `url` to `path` unless that exists. An incomplete file is named `<path>.part`."""
    if path.exists():
        return path
    partial_path = path.with_name(f"{path.name}.part")
    partial_path.parent.mkdir(parents=True, exist_ok=True)
    partial_path.touch()
    stalled_count, max_size = 0, partial_path.stat().st_size
    while (error_message := _fetch_remainder(url, partial_path)) is not None:
        size = partial_path.stat().st_size
        stalled_count, max_size = (0, size) if size > max_size else (stalled_count + 1, max_size)
        if stalled_count == _MAX_STALLED_ATTEMPTS:
            raise InputError(f"{url}: {error_message}; run again to resume")
        time.sleep(_BACKOFF_SECONDS * stalled_count)
    return partial_path.replace(path)


def _fetch_remainder(url: str, partial_path: Path) -> str | None:
    """Append the missing bytes to `partial_path`. Return an error message if it is incomplete."""
    size = partial_path.stat().st_size
    try:
        request = Request(url, headers={"Range": f"bytes={size}-"} if size else {})
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            # A server may ignore the range and send the whole file.
            resumed = response.status == HTTPStatus.PARTIAL_CONTENT
            with partial_path.open("ab" if resumed else "wb") as file:
                while block := response.read1(_BLOCK_BYTES):
                    file.write(block)
            return "the connection closed early" if response.length else None
    except HTTPError as error:
        error.close()
        if error.code == HTTPStatus.NOT_FOUND:
            raise InputError(f"{url}: {error}") from None
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial_path.write_bytes(b"")
        return str(error)
    except (OSError, HTTPException, ValueError) as error:
        return str(getattr(error, "reason", error))
