"""The exceptions for errors that the user can correct, and the formatting of any error."""

from collections.abc import Sequence


class InputError(Exception):
    """Bad input. The message is one line that names the file (and line) and the cause."""


class ModelUnavailableError(InputError):
    """A model is not configured, or cannot be downloaded or loaded."""


class LimitExceededError(InputError):
    """An input is larger or longer than a configured limit."""


def format_error(error: Exception) -> str:
    """One line for the user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "not enough memory"
    if isinstance(error, InputError | OSError):
        return str(error)
    return f"a fault in floorholder ({type(error).__name__}: {error})"


def format_truncated_list(items: Sequence[object], max_items: int = 3) -> str:
    """For a message: "a, b, c and 2 more"."""
    suffix = f" and {len(items) - max_items} more" if len(items) > max_items else ""
    return ", ".join(map(str, items[:max_items])) + suffix


def wrap_recording_error(error: Exception, recording: str, path: object = None) -> InputError:
    """`error` as an `InputError` whose message names the recording.

    A subclass of `InputError` is preserved. Any other exception becomes the `__cause__`.
    """
    message = format_error(error)
    if not message.startswith(f"{path}:"):
        message = f"{recording}: {message}"
    if isinstance(error, InputError):
        return type(error)(message)
    wrapped = InputError(message)
    wrapped.__cause__ = error
    return wrapped
