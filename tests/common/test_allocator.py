import ctypes
from unittest import mock

import pytest

from floorholder.common import allocator


@pytest.fixture
def libc(monkeypatch):
    libc = mock.Mock(spec=["mallopt", "malloc_trim"])
    monkeypatch.setattr(allocator, "ctypes", mock.Mock(spec=ctypes, CDLL=lambda _: libc))
    # The current value, so that the test sees the default and teardown restores it.
    monkeypatch.setattr(allocator, "_is_tuning_allowed", allocator._is_tuning_allowed)
    return libc


def test_library_never_tunes_host_allocator(libc):
    with allocator.limit_heap_retention(allocator.LONG_RECORDING_FRAMES + 1):
        pass
    assert libc.mock_calls == []


def test_command_lowers_thresholds_only_during_long_recording(libc, monkeypatch):
    monkeypatch.setattr(allocator, "sys", mock.Mock(platform="linux"))
    allocator.allow_allocator_tuning()
    with allocator.limit_heap_retention(allocator.LONG_RECORDING_FRAMES):
        assert libc.mock_calls == []
    with allocator.limit_heap_retention(allocator.LONG_RECORDING_FRAMES + 1):
        assert dict(call.args for call in libc.mallopt.mock_calls) == {-1: 1 << 20, -3: 1 << 20}
    assert dict(call.args for call in libc.mallopt.mock_calls) == {-1: 1 << 26, -3: 1 << 25}
