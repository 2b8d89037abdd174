"""Single-threaded onnxruntime sessions without logging. Callers parallelize over chunks."""

import contextlib
import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import onnxruntime

Session = Any

# One shared memory arena is smaller than one for each session, and faster than none.
with contextlib.suppress(Exception):  # the calling program may have registered one
    onnxruntime.create_and_register_allocator(
        onnxruntime.OrtMemoryInfo(
            "Cpu",
            onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR,
            0,
            onnxruntime.OrtMemType.DEFAULT,
        ),
        onnxruntime.OrtArenaCfg({}),
    )


def open_session(model: bytes) -> Session:
    """`model` is bytes, not a path, so that it cannot reference external data files."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 4  # errors are also raised as exceptions
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def shrink_memory_arena(session: Session, inputs: dict[str, Any]) -> None:
    """Free the arena's unused memory, which onnxruntime does only at the end of a run."""
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    session.run(None, inputs, options)
