"""The files of a corpus's Git repository: in a work tree, in a Git directory, or on GitHub."""

import io
import logging
import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from floorholder.common.errors import InputError

logger = logging.getLogger(__name__)

_LFS_POINTER_PREFIX = b"version https://git-lfs.github.com/spec/"
_LABEL_BATCH_SIZE = 500
_FETCH_OPTIONS = ("--quiet", "--no-tags", "--no-write-fetch-head", "--filter=blob:none")
# Abort a transfer that stalls, and keep each batch in its own pack.
_FETCH_CONFIG = (
    "http.lowSpeedLimit=1000",
    "http.lowSpeedTime=60",
    "fetch.negotiationAlgorithm=noop",
    "maintenance.auto=false",
)


class Upstream(NamedTuple):
    """A public repository at a pinned commit. `marker_path` is a directory that identifies it."""

    url: str
    commit: str
    marker_path: str


class Repository(ABC):
    """All paths are relative to the repository's root."""

    @abstractmethod
    def list_directory(self, path: str) -> list[str]:
        """Return the sorted names of the files in the directory `path`."""

    @abstractmethod
    def fetch_files(self, paths: Iterable[str], batch_size: int) -> set[str]:
        """Make `paths` readable. Return those that a partial clone lists but does not contain."""

    @abstractmethod
    def read_files(self, paths: Sequence[str]) -> Iterator[bytes]:
        """Raise InputError if a file is missing or is a Git LFS pointer."""

    def read_file(self, path: str) -> bytes:
        return next(self.read_files([path]))


@dataclass(frozen=True)
class WorkTree(Repository):
    """A checkout, or an unpacked archive of the repository."""

    root: Path

    def list_directory(self, path: str) -> list[str]:
        return sorted(file.name for file in (self.root / path).iterdir() if file.is_file())

    def fetch_files(self, paths: Iterable[str], batch_size: int) -> set[str]:
        return set()

    def read_files(self, paths: Sequence[str]) -> Iterator[bytes]:
        for path in paths:
            if not (self.root / path).is_file():
                raise InputError(f"{self.root}: {path} is missing; give a complete checkout")
            yield _reject_lfs_pointer((self.root / path).read_bytes(), self.root, path)


class GitDirectory(Repository):
    """One commit in Git's object store. Missing blobs are downloaded only if `url` is given."""

    def __init__(self, root: Path, commit: str, url: str | None = None) -> None:
        self.root, self.url = root, url
        entries = _run_git(root, "ls-tree", "-r", "-z", commit).decode(errors="replace")
        fields = (entry.split(maxsplit=3) for entry in entries.split("\0") if entry)
        self._blob_ids = {path: blob_id for _, _, blob_id, path in fields}
        # Unlike reading a blob, this never starts a partial clone's implicit download.
        objects = _run_git(root, "rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}")
        self._absent_ids = {line[1:].decode() for line in objects.splitlines() if line[:1] == b"?"}

    def list_directory(self, path: str) -> list[str]:
        parts = (file.rpartition("/") for file in self._blob_ids)
        return sorted(name for parent, _, name in parts if parent == path)

    def fetch_files(self, paths: Iterable[str], batch_size: int) -> set[str]:
        absent_paths = {path for path in paths if self._blob_ids.get(path) in self._absent_ids}
        if not self.url or not absent_paths:
            return absent_paths
        blob_ids = sorted({self._blob_ids[path] for path in absent_paths})
        with tqdm(total=len(blob_ids), desc="download", unit="file", disable=None) as progress:
            for batch in batched(blob_ids, batch_size, strict=False):
                _fetch_objects(self.root, self.url, *batch)
                self._absent_ids.difference_update(batch)
                progress.update(len(batch))
        return set()

    def read_files(self, paths: Sequence[str]) -> Iterator[bytes]:
        absent_paths = self.fetch_files(paths, _LABEL_BATCH_SIZE)
        for path in paths:
            if path not in self._blob_ids or path in absent_paths:
                raise InputError(f"{self.root}: {path} is missing; give a complete clone")
        request = "".join(f"{self._blob_ids[path]}\n" for path in paths).encode()
        stream = io.BytesIO(_run_git(self.root, "cat-file", "--batch=%(objectsize)", stdin=request))
        for path in paths:
            content = stream.read(int(stream.readline()))
            stream.readline()
            yield _reject_lfs_pointer(content, self.root, path)


def open_clone(directory: Path, upstream: Upstream) -> Repository:
    """Open a work tree as it is, or a Git directory at the pinned commit, or else at HEAD."""
    if not directory.is_dir():
        raise InputError(f"{directory}: no such directory; expected a clone of {upstream.url}")
    git_directory = directory / ".git" if (directory / ".git").exists() else directory
    is_git_directory = git_directory != directory or (directory / "objects").is_dir()
    if (directory / upstream.marker_path).is_dir():
        if is_git_directory and shutil.which("git"):
            _warn_if_unpinned(directory, _resolve_commit(git_directory, "HEAD"), upstream)
        return WorkTree(directory)
    if is_git_directory and (
        commit := _resolve_commit(git_directory, upstream.commit)
        or _resolve_commit(git_directory, "HEAD")
    ):
        repository = GitDirectory(git_directory, commit)
        if repository.list_directory(upstream.marker_path):
            _warn_if_unpinned(directory, commit, upstream)
            return repository
    raise InputError(
        f"{directory}: has no {upstream.marker_path}/; expected a clone of {upstream.url}"
    )


def open_upstream(download_directory: Path, upstream: Upstream) -> Repository:
    """Keep a partial clone in `download_directory`, which gains blobs as they are requested."""
    download_directory.mkdir(parents=True, exist_ok=True)
    _run_git(download_directory, "init", "--quiet", "--bare")
    _run_git(download_directory, "config", "remote.origin.url", upstream.url)
    if not _resolve_commit(download_directory, upstream.commit):
        logger.info("downloading from %s at %s", upstream.url, upstream.commit[:12])
        refspec = f"+{upstream.commit}:refs/heads/pinned"
        _fetch_objects(download_directory, upstream.url, "--depth=1", refspec)
    return GitDirectory(download_directory, upstream.commit, upstream.url)


def _warn_if_unpinned(directory: Path, commit: str | None, upstream: Upstream) -> None:
    if commit and commit != upstream.commit:
        message = "%s is at commit %s; the documented figures are for %s"
        logger.warning(message, directory, commit[:12], upstream.commit[:12])


def _reject_lfs_pointer(content: bytes, root: Path, path: str) -> bytes:
    if content.startswith(_LFS_POINTER_PREFIX):
        raise InputError(
            f"{root}: {path} is a Git LFS pointer; run `git lfs pull` in a clone with a work tree"
        )
    return content


def _resolve_commit(git_directory: Path, revision: str) -> str | None:
    """Return the id of the commit `revision`, or None if the repository does not contain it."""
    _require_git()
    try:
        arguments = "rev-list", "--max-count=1", "--missing=allow-any", revision, "--"
        return _run_git(git_directory, *arguments).decode().strip() or None
    except InputError:
        return None


def _fetch_objects(git_directory: Path, url: str, *arguments: str) -> None:
    config = [word for setting in _FETCH_CONFIG for word in ("-c", setting)]
    try:
        _run_git(git_directory, *config, "fetch", *_FETCH_OPTIONS, "origin", *arguments)
    except InputError as error:
        raise InputError(
            f"cannot download {url}; run again to resume, or give a clone as --data ({error})"
        ) from None


def _require_git() -> None:
    if not shutil.which("git"):
        raise InputError("git is not on PATH; install it, or give a checkout as --data")


def _run_git(git_directory: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    _require_git()
    process = subprocess.run(
        ["git", f"--git-dir={git_directory}", *arguments],
        env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
        input=stdin,
        capture_output=True,
    )
    if process.returncode:
        message = process.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"{git_directory}: git exited with {process.returncode}: {message}")
    return process.stdout
