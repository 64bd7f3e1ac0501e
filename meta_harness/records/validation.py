"""Checks what a user wrote against a record's fields, with errors that name the key and what to do."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ValidationError

from meta_harness.records.base import Record
from meta_harness.records.errors import InputError, suggestion

R = TypeVar("R", bound=Record)

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
"""One text or a list of them."""


def column_key(name: str) -> str:
    """Headers that differ only in letter case, or in spaces, dashes and underscores, name one column."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def refuse_unknown(values: Mapping[Any, object], known: tuple[str, ...], where: str) -> None:
    for key in values:
        if key not in known:
            raise InputError(f"{where}: unknown key {key!r}. {suggestion(str(key), known)}")


def validated(model: type[R], values: Mapping[str, object], where: str) -> R:
    refuse_unknown(values, tuple(model.model_fields), where)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise InputError(f"{where}: `{key}:` is missing.") from error
        if first["type"] == "value_error":
            raise InputError(f"{where}: {first['msg'].removeprefix('Value error, ')}.") from error
        if first["type"] == "extra_forbidden":
            raise InputError(f"{where}: unknown key {key!r}.") from error
        expected = first["msg"].removeprefix("Input ").replace("valid tuple", "list such as [a, b]")
        raise InputError(f"{where}: {key} {expected}, not {first['input']!r}.") from error
