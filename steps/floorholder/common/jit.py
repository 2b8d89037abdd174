"""Just-in-time compilation of the recursions, with numba."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

from floorholder.common.hashing import compute_digest, compute_file_digest


def jit_compile[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """numba's `njit`, without the GIL, and cached wherever a directory can be written.

    numba is imported at the first call, so that the networks need not wait for it. A cache that
    is damaged or cannot be written costs only the time of a compilation.
    """

    def decorate_function(function: Function) -> Any:
        use_cache = True

        @wraps(function)
        def call_compiled(*arguments: Any) -> Any:
            nonlocal use_cache
            if use_cache:
                with suppress(OSError, RuntimeError):  # a failed write, or no writable directory
                    return _call_cached(make_dispatcher(function, True, **options), arguments)
                use_cache = False
            return make_dispatcher(function, False, **options)(*arguments)

        return call_compiled

    return decorate_function


@cache
def make_dispatcher(function: Callable[..., Any], use_cache: bool, **options: Any) -> Any:
    """With `use_cache`, first deletes cache files that differ from their recorded digest.

    numba has no checksum of its own: it would run damaged machine code, or, after a failed write,
    that of an earlier version of `function`.
    """
    from numba import njit

    dispatcher = njit(nogil=True, cache=use_cache, **options)(function)
    if use_cache:
        digest_path, cache_paths, digest = _inspect_cache(dispatcher)
        if not digest_path.is_file() or digest_path.read_bytes() != digest:
            for path in cache_paths:
                path.unlink(missing_ok=True)
    return dispatcher


def _call_cached(dispatcher: Any, arguments: tuple[Any, ...]) -> Any:
    """Call `dispatcher`, and record its cache's digest if that call compiled a signature."""
    miss_count = dispatcher.stats.cache_misses.total()
    result = dispatcher(*arguments)
    if dispatcher.stats.cache_misses.total() > miss_count:
        with suppress(OSError):  # the kernel has run, perhaps in place, and must not run again
            digest_path, _, digest = _inspect_cache(dispatcher)
            digest_path.write_bytes(digest)
    return result


def _inspect_cache(dispatcher: Any) -> tuple[Path, list[Path], bytes]:
    """The digest file's path, numba's index and data files, and their current digest."""
    directory, function = Path(dispatcher.stats.cache_path), dispatcher.py_func
    stem = f"{Path(function.__code__.co_filename).stem}.{function.__name__}"
    paths = sorted(directory.glob(f"{stem}-*.nb[ic]"))
    digest = compute_digest({path.name: compute_file_digest(path) for path in paths})
    return directory / f"{stem}.sha256", paths, digest.encode()
