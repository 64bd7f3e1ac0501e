"""What every record has in common: it is frozen, and it has one JSON form and one hash."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]
Files = Mapping[str, bytes]
"""A folder in memory: relative POSIX path to content."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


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
