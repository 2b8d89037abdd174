"""The files of the counter, the back end and the role model that the settings select."""

import os
from pathlib import Path

from floorholder import shipped
from floorholder.common.errors import InputError
from floorholder.config.settings import Settings

COUNTER_FILE = "counter.json"
BACK_END_FILE = "back_end.json"
ROLES_DIRECTORY = "roles"
"""The entries of a `--models` directory. A shipped model replaces each one that is absent."""


def find_user_model(settings: Settings, name: str) -> Path | None:
    """The entry `name` of the `--models` directory, if both exist."""
    if (directory := settings.models) is None:
        return None
    entries = COUNTER_FILE, BACK_END_FILE, ROLES_DIRECTORY
    if not any((directory / entry).exists() for entry in entries):
        raise InputError(f"{directory}: holds neither {' nor '.join(entries)}/")
    # A broken symbolic link is returned, so that reading it raises an error.
    return directory / name if os.path.lexists(directory / name) else None


def get_counter_path(settings: Settings) -> Path:
    default = shipped.COUNTER if settings.is_neural else shipped.PAPER_COUNTER
    return find_user_model(settings, COUNTER_FILE) or default


def get_roles_directory(settings: Settings) -> Path:
    if settings.roles:
        return shipped.ROLE_MODELS.get(settings.roles, Path(settings.roles))
    return find_user_model(settings, ROLES_DIRECTORY) or shipped.ROLES
