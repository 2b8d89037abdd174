import os
import resource
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from corruption import CORRUPTIONS
from floorholder.common.jit import jit_compile, make_dispatcher

SOURCE = """
from floorholder.common.jit import jit_compile

@jit_compile()
def scale_first(values):
    values[0] *= {factor}

if __name__ == "__main__":
    import numpy
    scale_first(values := numpy.array([4]))
    print(values[0])
"""


@pytest.fixture
def source_path(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "kernel.py").write_text(SOURCE.format(factor=2))
    return tmp_path / "kernel.py"


def run_kernel(source_path):
    """Load the kernel afresh, as a new process would. Returns its result and its cache hits."""
    kernel, values = runpy.run_path(source_path, run_name=__name__)["scale_first"], np.array([4])
    kernel(values)
    return values[0], make_dispatcher(kernel.__wrapped__, True).stats.cache_hits.total()


def run_with_file_size_limit(source_path, max_bytes):
    return subprocess.check_output(
        [sys.executable, source_path],
        env=os.environ | {"NUMBA_CACHE_DIR": ""},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes)),
    )


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_cache_file_is_rebuilt(source_path, suffix, corruption):
    assert run_kernel(source_path) == (8, 0)
    [path] = source_path.parent.rglob(f"*.{suffix}")
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    assert [run_kernel(source_path), run_kernel(source_path)] == [(8, 0), (8, 1)]


def test_read_only_corrupt_cache_is_not_loaded(source_path, monkeypatch):
    def deny_access(*_, **__):
        raise PermissionError  # chmod would not bind root

    run_kernel(source_path)
    next(source_path.parent.rglob("*.nbc")).write_bytes(b"")
    monkeypatch.setattr(Path, "unlink", deny_access)
    runpy.run_path(source_path)["scale_first"](values := np.array([4]))
    assert values[0] == 8


def test_kernel_runs_without_cache_directory():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # numba has no directory for a function with no file
    assert jit_compile()(scope["double"])(4) == 8


def test_full_disk_never_leaves_stale_machine_code(source_path):
    run_kernel(source_path)
    index_bytes = next(source_path.parent.rglob("*.nbi")).stat().st_size
    source_path.write_text(SOURCE.format(factor=30))
    # The new index can be written, and the new data file cannot.
    assert run_with_file_size_limit(source_path, index_bytes + 200) == b"120\n"
    assert [run_kernel(source_path), run_kernel(source_path)] == [(120, 0), (120, 1)]
