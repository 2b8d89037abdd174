"""Who spoke when, overlap included. Start with `floorholder.diarize`.

Names are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from floorholder.api.functions import diarize, diarize_all, enroll
    from floorholder.api.result import Result
    from floorholder.api.stream import Stream
    from floorholder.api.word_speakers import assign_word_speakers
    from floorholder.common.errors import InputError
    from floorholder.datatypes.diarization import Diarization, Speaker
    from floorholder.turns import Turn

    __version__: str

__all__ = [
    "Diarization", "InputError", "Result", "Speaker", "Stream", "Turn",
    "assign_word_speakers", "diarize", "diarize_all", "enroll",
]  # fmt: skip

_MODULES = dict.fromkeys(__all__, "api.functions") | {
    "Diarization": "datatypes.diarization",
    "InputError": "common.errors",
    "Result": "api.result",
    "Speaker": "datatypes.diarization",
    "Stream": "api.stream",
    "Turn": "turns",
    "assign_word_speakers": "api.word_speakers",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "__version__"})
