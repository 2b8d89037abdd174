"""The one parser for `Settings`: command lines, conf files and keyword arguments."""

import argparse
import difflib
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from floorholder import shipped
from floorholder.common.errors import InputError
from floorholder.common.limits import MAX_SECONDS, MAX_SPEAKERS
from floorholder.config.settings import Settings
from floorholder.formats.text import read_lines

NameFormatter = Callable[[str], str]
"""How messages write an option's name."""
TYPES = get_type_hints(Settings)
STAGES = {field.name: int(field.metadata["stage"]) for field in fields(Settings)}
COUNTS = ("min_speakers", "num_speakers", "max_speakers")
FINITE_RANGE = (-sys.float_info.max, sys.float_info.max)
RANGES: dict[str, tuple[float, float]] = dict.fromkeys(COUNTS, (1, MAX_SPEAKERS))
RANGES |= {"min_pause": (0, MAX_SECONDS), "audio_track": (1, 1000), "merge_bias": FINITE_RANGE}
RANGES |= {"name_threshold": (-1, 1)}
DEFAULT_RANGE = (0, 1_000_000)
METAVARS = {bool: "true|false", int: "N", float: "X", Path: "PATH", str: "NAME"}
CONF_LINE = re.compile(
    r"""(?:--)?(?P<name>\w[\w-]*)
        (?:(?:\s*=\s*|\s+)(?:"(?P<double>(?:[^"]|"")*)"|'(?P<single>[^']*)'|(?P<bare>.*?)))??
        (?:\s*(?<=[\s"'])\#.*)?""",
    re.VERBOSE,
)


def add_options(
    parser: argparse.ArgumentParser, *, expert: bool = False, stage: int | None = None
) -> None:
    """Add every option. Those that tune the model show in the help only if `expert` is set, and
    with a `stage`, only that stage's show."""
    group = parser.add_argument_group("settings")
    group.add_argument(
        "--config", metavar="paper|FILE", help="the papers' system, or a file of --name=value lines"
    )
    for field in fields(Settings):
        text = field.metadata["help"].replace("%", "%%")
        if field.default is not None:
            text += f" (default: {_format_value(field.default)})"
        if (field.metadata["expert"] and not expert) or stage not in (None, STAGES[field.name]):
            text = argparse.SUPPRESS
        metavar = field.metadata["metavar"] or _format_metavar(_get_value_type(field.name))
        group.add_argument(
            format_flag(field.name), metavar=metavar, default=argparse.SUPPRESS, help=text
        )
        if "_" in field.name:
            group.add_argument(f"--{field.name}", default=argparse.SUPPRESS, help=argparse.SUPPRESS)


def settings_from_arguments(arguments: argparse.Namespace) -> Settings:
    """The settings of a command line that was parsed with `add_options`."""
    overrides = {name: value for name, value in vars(arguments).items() if name in TYPES}
    return make_settings(arguments.config, **overrides)


def make_settings(config: Path | str | None = None, **options: object) -> Settings:
    """The defaults, then the conf file, then the options, which are values or their text."""
    return _build_settings(config, options, format_flag)


def settings_from_keywords(keywords: Mapping[str, object]) -> Settings:
    """The same for a Python call, whose errors spell the options as it does."""
    options = dict(keywords)
    config = options.pop("config", None)
    if config and not isinstance(config, str):
        config = parse_path(config, "config")
    return _build_settings(config, options, str)


def parse_path(value: object, name: str = "folder") -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(value).__name__}")
    return Path(value)


def _build_settings(
    config: Any, options: Mapping[str, object], format_name: NameFormatter
) -> Settings:
    values = read_conf(config) if config else {}
    try:
        values |= {name: _parse_option(name, value, format_name) for name, value in options.items()}
    except ValueError as error:
        raise InputError(str(error)) from None
    counts = [(name, values[name]) for name in COUNTS if values.get(name) is not None]
    for (low_name, low), (high_name, high) in pairwise(counts):
        if low > high:
            raise InputError(
                f"{format_name(low_name)} {low} conflicts with {format_name(high_name)} {high}"
            )
    if values.get("transcript") and values.get("transcribe"):
        both = f"{format_name('transcript')} and {format_name('transcribe')}"
        raise InputError(f"{both} both give the words; give one")
    if values.get("language"):
        values["language"] = values["language"].lower().replace("_", "-")
    needs_network = any(map(values.get, ("voices", "link", "voice_model")))
    if needs_network and values.get("system") == "paper":
        raise InputError(
            "--voices, --link and --voice-model need a voice network, "
            "and the papers' system has none"
        )
    return Settings(**values)


def read_conf(config: Path | str) -> dict[str, Any]:
    """The values of `--config`, a file of `--name=value` lines. As in Kaldi, the last one wins."""
    path, values = shipped.PAPER_CONF if config == "paper" else config, {}
    for number, line in read_lines(path):
        if line.startswith("#"):
            continue
        match = CONF_LINE.fullmatch(line)
        if not match:
            raise InputError(f"{path}:{number}: expected --name=value")
        name = match["name"].lower().replace("-", "_")
        text = (
            match["double"].replace('""', '"') if match["double"] is not None else match["single"]
        )
        text = match["bare"] if text is None else text
        try:
            values[name] = _parse_option(name, True if text is None else text, format_flag)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    return values


def format_conf(settings: Settings) -> str:
    """A conf file that gives these settings."""
    texts = {name: _format_value(getattr(settings, name)) for name in TYPES}
    return "".join(
        f"{format_flag(name)}={_quote_value(text)}\n" for name, text in texts.items() if text
    )


def _parse_option(name: str, value: object, format_name: NameFormatter) -> Any:
    if name not in TYPES:
        suggestions = difflib.get_close_matches(name, TYPES, n=1, cutoff=0.7)
        usual = ", ".join(format_name(f.name) for f in fields(Settings) if not f.metadata["expert"])
        hint = (
            f"did you mean {format_name(suggestions[0])}?"
            if suggestions
            else f"the usual ones are {usual}"
        )
        raise ValueError(f"unknown option {format_name(name)}; {hint}")
    kind, option_name = _get_value_type(name), format_name(name)
    if not _has_valid_type(kind, value):
        raise ValueError(
            f"{option_name} must be {_describe_values(name, kind)}, not {type(value).__name__}"
        )
    text = _format_value(value)
    if not text and NoneType in get_args(TYPES[name]):
        return None
    if not text or (isinstance(value, bool) and kind is not bool):
        raise ValueError(f"{option_name} needs a value: {_describe_values(name, kind)}")
    if get_origin(kind) is tuple:
        parts = text.replace(",", " ").split() or [text]
        items = [_parse_value(name, get_args(kind)[0], part, option_name) for part in parts]
        # A choice counts once; numbers may repeat.
        return tuple(dict.fromkeys(items) if isinstance(items[0], str) else items)
    return _parse_value(name, kind, text, option_name)


def _has_valid_type(kind: Any, value: object) -> bool:
    """Whether a value's text means the value: a list's or a dict's would pass for a path."""
    if isinstance(value, str | bool | None):
        return True
    if kind in (Path, str):
        return isinstance(value, os.PathLike)
    if get_origin(kind) is tuple:
        return not isinstance(value, Mapping | bytes)
    return not isinstance(value, Iterable)


def _describe_values(name: str, kind: Any) -> str:
    if get_origin(kind) is tuple:
        return f"a list, each item {_describe_values(name, get_args(kind)[0])}"
    if kind in (int, float):
        low, high = RANGES.get(name, DEFAULT_RANGE)
        if (low, high) == FINITE_RANGE:
            return "a finite number"
        return f"a {'whole ' * (kind is int)}number from {low} to {high}"
    if kind in (Path, str):
        return "a path" if kind is Path else "a name"
    return f"one of {', '.join(_get_choices(kind))}"


def _get_choices(kind: Any) -> dict[str, object]:
    return {_format_value(c): c for c in ((True, False) if kind is bool else get_args(kind))}


def _parse_value(name: str, kind: Any, text: str, option_name: str) -> Any:
    """One value from its text."""
    if kind in (Path, str):
        if re.search("[\0\r\n]", text):
            raise ValueError(f"{option_name} cannot hold a line break or a null character")
        # The shell leaves ~ alone after an equals sign, and never sees a conf file.
        return kind(os.path.expanduser(text))  # noqa: PTH111
    if kind in (int, float):
        low, high = RANGES.get(name, DEFAULT_RANGE)
        try:
            if low <= (number := float(text)) <= high and kind(number) == number:
                return kind(number)
        except ValueError:
            pass
    elif text.lower() in (choices := _get_choices(kind)):
        return choices[text.lower()]
    raise ValueError(f"{option_name} is {text!r}, but must be {_describe_values(name, kind)}")


def _get_value_type(name: str) -> Any:
    """An option's type, less `| None`."""
    kind = TYPES[name]
    return get_args(kind)[0] if NoneType in get_args(kind) else kind


def _format_metavar(kind: Any) -> str:
    if get_origin(kind) is tuple:
        return _format_metavar(get_args(kind)[0]).replace("|", ",")
    if get_origin(kind) is Literal:
        return "|".join(map(str, get_args(kind)))
    return METAVARS[kind]


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_format_value, value))
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return "" if value is None else str(value)


def _quote_value(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(r"""[\s#"']""", text) else text


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")
