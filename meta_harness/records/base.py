"""What every record has in common: it is frozen, has one JSON form and one hash, and checks a user's input."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from meta_harness.records.errors import InputError, suggestion

Json = dict[str, Any]
Files = Mapping[str, bytes]
"""A folder in memory: relative POSIX path to content."""


Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
"""One text or a list of them."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


R = TypeVar("R", bound=Record)


def to_json(value: object, *, indent: int | None = None) -> bytes:
    """Encode strict JSON in UTF-8. Text is not escaped, so grep finds it, except for half a surrogate pair."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent, default=BaseModel.model_dump)
    return text.encode(errors="backslashreplace")


def digest(value: object) -> str:
    """Hash a value. Fields left at their default are ignored, so a record can gain one and keep its hash."""
    text = json.dumps(value, sort_keys=True, default=lambda record: record.model_dump(exclude_defaults=True))
    return hashlib.sha256(text.encode()).hexdigest()


def digest_files(files: Files) -> str:
    return digest({path: hashlib.sha256(content).hexdigest() for path, content in files.items()})


def from_json(content: bytes) -> Any:
    """Unlike pydantic's parser, this one reads back half a surrogate pair."""
    return json.loads(content)


def column_key(name: str) -> str:
    """Headers that differ only in letter case, or in spaces, dashes and underscores, name one column."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def refuse_unknown(values: Mapping[Any, object], known: tuple[str, ...], where: str) -> None:
    for key in values:
        if key not in known:
            raise InputError(f"{where}: unknown key {key!r}. {suggestion(str(key), known)}")


def validated(model: type[R], values: Mapping[str, object], where: str) -> R:
    """Check what a user wrote against a record's fields, with errors that name the key and what to do."""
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
