"""The speaker counter as JSON: a format version, the inputs that it takes, and its arrays."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from floorholder.common.errors import InputError
from floorholder.counting.crf import Crf
from floorholder.counting.forward_backward import CLASS_COUNT
from floorholder.counting.normalization import INPUT_DIMENSIONS
from floorholder.formats.versioned_json import format_versioned, read_versioned
from floorholder.hub.segmenter import SHA256

FORMAT = "floorholder counter"
VERSION = 1
MODELS = {"mfcc": None, "segmenter": SHA256[:12]}
"""The network behind each kind of input. No counter depends on the voice model."""


def format_counter(model: Crf) -> str:
    inputs = {width: name for name, width in INPUT_DIMENSIONS.items()}[len(model.mean)]
    arrays = {field.name: getattr(model, field.name).tolist() for field in fields(model)}
    return format_versioned(FORMAT, VERSION, {"inputs": inputs, "model": MODELS[inputs], **arrays})


def read_counter(path: Path, inputs: str | None = None) -> Crf:
    """The model in a file. If `inputs` is given, the model must take that kind."""
    content = read_versioned(path, FORMAT, VERSION, "a speaker counter; stage 2 trains one")
    stored_inputs = str(content.get("inputs"))
    if stored_inputs not in INPUT_DIMENSIONS:
        raise InputError(f"{path}: unknown inputs {stored_inputs!r}")
    if inputs not in (None, stored_inputs):
        raise InputError(
            f"{path}: this counter takes {stored_inputs}, not {inputs}; "
            "use the --config that trained it"
        )
    if (model := content.get("model")) != MODELS[stored_inputs]:
        raise InputError(
            f"{path}: trained on the model {model}, not {MODELS[stored_inputs]}; train it again"
        )

    width = INPUT_DIMENSIONS[stored_inputs]
    shapes = [(width,), (width,), (width, CLASS_COUNT), (CLASS_COUNT,), (CLASS_COUNT, CLASS_COUNT)]
    arrays = {}
    for field, shape in zip(fields(Crf), shapes, strict=True):
        try:
            array = np.array(content.get(field.name), dtype=np.float64)
        except OverflowError, TypeError, ValueError:
            array = np.zeros(0)
        if array.shape != shape or not np.isfinite(array).all():
            raise InputError(f"{path}: {field.name!r} must be finite numbers of shape {shape}")
        arrays[field.name] = array
    if (arrays["scale"] <= 0).any():
        raise InputError(f"{path}: 'scale' must be above 0")
    return Crf(**arrays)
