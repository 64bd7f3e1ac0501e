"""Brings settings from the command line, a file or Python into one form: dotted key to value."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, get_args

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from pydantic import BaseModel

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.settings import FURTHER, MODEL_ROLES, Settings
from meta_harness.settings.groups import DEFAULTS

Overrides = dict[str, Any]
Axes = dict[str, list[Any]]
SHORT_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]*"
OPEN_ENDED = (*(f"{model}.extra" for model in MODEL_ROLES), "proposer.options")


@cache
def known_keys() -> dict[str, Any]:
    """Return every dotted key, with its type."""

    def walk(record: type[BaseModel], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, field in record.model_fields.items():
            if name != "kind":
                yield prefix + name, field.annotation
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, BaseModel):
                    yield from walk(kind, f"{prefix}{name}.")

    return dict(walk(Settings, ""))


def as_main_model(key: str) -> str:
    """A further model has the same settings as the main one: `models.cheap.name` is like `model.name`."""
    return re.sub(rf"^models\.{SHORT_NAME}(?=\.|$)", "model", key)


def further_model_of(key: str) -> str | None:
    """Return the key of the further model that a setting belongs to, such as `models.cheap`."""
    return ".".join(key.split(".")[:2]) if as_main_model(key) != key else None


def is_within(key: str, section: str) -> bool:
    """Whether a key names this section, or a setting inside it."""
    return key == section or key.startswith(f"{section}.")


def is_open_ended(key: str) -> bool:
    """Whether the key lies in a section whose names the user chooses."""
    return any(is_within(as_main_model(key), section) for section in OPEN_ENDED)


def checked(key: str) -> str:
    """Return the key without Hydra's `+` and a group's `.kind`. Raises InputError if there is no such setting."""
    key = key.lstrip("+")
    if as_main_model(key).removesuffix(".kind") in DEFAULTS:
        return key.removesuffix(".kind")
    if as_main_model(key) in known_keys() or is_open_ended(key):
        return key
    if key.startswith(FURTHER):
        raise InputError(
            f"There is no setting {key!r}. A further model has a short name of letters, digits, `_` and `-`, and "
            "the settings of `model`, as in models.cheap.name=claude-haiku-5-5."
        )
    alike = [known for known in known_keys() if known.endswith(f".{key}")]
    raise InputError(f"There is no setting {key!r}. {suggestion(alike[0] if alike else key, known_keys())}")


def is_text(key: str) -> bool:
    kind = known_keys().get(as_main_model(key))
    return as_main_model(key) in DEFAULTS or kind in (str, str | None)


def parse(texts: Iterable[str]) -> Overrides:
    """Read `key=value` in Hydra's syntax, except that a text setting takes its value just as it is typed."""
    overrides: Overrides = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{text!r} is not a setting. Write it as key=value.")
        key = checked(key)
        if len(values := values_of(key, value, several=False)) > 1:
            raise InputError(f"{text} gives several values. Add -m to run a grid over them.")
        overrides |= flatten({key: values[0]})
    return overrides


def values_of(key: str, text: str, *, several: bool) -> list[Any]:
    if is_text(key):
        words = text.split(",") if several else [text]
        return [None if word == "null" else _unquoted(word) for word in words]
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        if is_open_ended(key):
            return [_json_or_text(text)]
        raise InputError(f"The value of {key}={text} cannot be read.") from None
    if override.is_sweep_override():
        return [getattr(value, "text", value) for value in override.sweep_iterator()]
    return [override.value()]


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word


def _json_or_text(text: str) -> Any:
    """Provider options are usually copied from JSON, whose quoted keys Hydra's grammar lacks."""
    try:
        return yaml.safe_load(text) if text.startswith(("{", "[")) else text
    except yaml.YAMLError:
        raise InputError(f"{text} is neither JSON nor a Hydra value.") from None


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Overrides:
    overrides: Overrides = {}
    for name, value in settings.items():
        key = checked(f"{prefix}{name}")
        if isinstance(value, Mapping) and not is_open_ended(key):
            overrides |= flatten(value, f"{key}.")
        else:
            overrides[key] = str(value) if isinstance(value, Path) else value
    return overrides
