"""Writes constants as source that a person would be content to edit."""

import dataclasses
import datetime
import enum
import functools
import math
import os
import re
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath

from pydantic import BaseModel

LINE = 100
SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
SHORTEST_SECRET = 12
_SCALARS = (str, bytes, bool, int, float, complex, type(None))
_CONTAINERS = (list, tuple, set, frozenset, dict)
_TABLE_LIBRARIES = ("pandas", "datasets", "polars", "pyarrow")


class CannotFreeze(Exception):
    """`problem` completes a sentence whose subject is the variable."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.problem, self.advice = problem, advice


def is_plain_data(value: object) -> bool:
    if type(value) in _CONTAINERS:
        assert isinstance(value, _CONTAINERS)
        return all(map(is_plain_data, value.items() if isinstance(value, dict) else value))
    return type(value) in _SCALARS


class ValueWriter:
    """`name_of` gives the name by which the file knows a function or a class, and defines or imports it there."""

    def __init__(self, name_of: Callable[[object], str]) -> None:
        self._name_of = name_of

    def write(self, value: object, indent: str = "") -> str:
        inner = indent + "    "
        if type(value) in _SCALARS:
            return _scalar(value)
        if type(value) is dict:
            pairs = (f"{self.write(key, inner)}: {self.write(part, inner)}" for key, part in value.items())
            return _listed("{", pairs, "}", indent)
        if type(value) is list:
            return _listed("[", (self.write(part, inner) for part in value), "]", indent)
        if type(value) is tuple:
            parts = [self.write(part, inner) for part in value]
            return f"({parts[0]},)" if len(parts) == 1 else _listed("(", parts, ")", indent)
        if type(value) is set:
            return (
                _listed("{", sorted(self.write(part, inner) for part in value), "}", indent)
                if value
                else "set()"
            )
        return self._object(value, indent)

    def _object(self, value: object, indent: str) -> str:
        kind = type(value)
        if isinstance(value, enum.Enum):
            return f"{self._name_of(kind)}.{value.name}"
        if kind.__module__ == "numpy" and hasattr(value, "tolist") and hasattr(value, "dtype"):
            if kind.__name__ != "ndarray":
                return self.write(value.tolist(), indent)
            from numpy import array

            return self._call(array, [value.tolist()], {"dtype": str(value.dtype)}, indent)
        if made := _constructor_arguments(value):
            return self._call(*made, indent)
        if callable(value) and hasattr(value, "__name__"):
            return self._name_of(value)
        raise _unfreezable(value)

    def _call(
        self, function: object, arguments: list[object], keywords: dict[str, object], indent: str
    ) -> str:
        name = self._name_of(function)
        if len(arguments) == 1 and not keywords:
            return f"{name}({self.write(arguments[0], indent)})"
        parts = [self.write(argument, indent + "    ") for argument in arguments]
        parts += [f"{key}={self.write(part, indent + '    ')}" for key, part in keywords.items()]
        return _listed(f"{name}(", parts, ")", indent)


def _constructor_arguments(value: object) -> tuple[object, list[object], dict[str, object]] | None:
    """Return what to call, and with what, to make an equal value."""
    kind = type(value)
    match value:
        case re.Pattern():
            return re.compile, [value.pattern], {"flags": value.flags} if value.flags != re.UNICODE else {}
        case functools.partial():
            return kind, [value.func, *value.args], value.keywords
        case defaultdict() if kind is defaultdict:
            return kind, [value.default_factory, dict(value)], {}
        case dict() if kind in (Counter, OrderedDict):
            return kind, [dict(value)], {}
        case tuple() if hasattr(value, "_asdict"):
            return kind, [], value._asdict()
        case BaseModel():
            fields = type(value).model_fields
            return kind, [], {field.alias or name: getattr(value, name) for name, field in fields.items()}
        case _ if dataclasses.is_dataclass(kind) and not hasattr(kind, "__post_init__"):
            return kind, [], {f.name: getattr(value, f.name) for f in dataclasses.fields(kind) if f.init}
    return _standard_arguments(value)


def _standard_arguments(value: object) -> tuple[object, list[object], dict[str, object]] | None:
    kind = type(value)
    match value:
        case frozenset():
            return kind, [set(value)], {}
        case deque():
            return kind, [list(value), value.maxlen], {}
        case range():
            return kind, [value.start, value.stop, value.step], {}
        case Decimal() | Fraction() | PurePath():
            return kind, [str(value)], {}
        case datetime.timedelta() if kind is datetime.timedelta:
            return kind, [value.days, value.seconds, value.microseconds], {}
        case datetime.date() if kind is datetime.date:
            return kind, [value.year, value.month, value.day], {}
    return None


def _unfreezable(value: object) -> CannotFreeze:
    library = type(value).__module__.partition(".")[0]
    kind = (
        type(value).__name__ if library in ("__main__", "builtins") else f"{library}.{type(value).__name__}"
    )
    if library in _TABLE_LIBRARIES:
        advice = (
            "It may hold hidden rows. A harness gets the train rows in `learn`, and files as `resources`."
        )
    elif library in ("anthropic", "openai"):
        advice = (
            "Call ctx.model in its place, or make the client inside the function, with no key or address."
        )
    else:
        advice = "Make it inside the function or the class, or keep what you need of it as plain values."
    return CannotFreeze(f"holds an object of type {kind}, which cannot be written as source", advice)


def _listed(opening: str, parts: Iterable[str], closing: str, indent: str) -> str:
    parts = list(parts)
    line = f"{opening}{', '.join(parts)}{closing}"
    if len(indent + line) <= LINE and "\n" not in line:
        return line
    return "".join([f"{opening}\n", *(f"{indent}    {part},\n" for part in parts), f"{indent}{closing}"])


def _scalar(value: object) -> str:
    if isinstance(value, str):
        _require_no_secret(value)
        return _text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value)


def _require_no_secret(text: str) -> None:
    """A key that the code read from the environment would otherwise be written into the sweep."""
    for variable, secret in _secrets():
        if secret in text:
            raise CannotFreeze(f"holds the value of {variable}", "A key must not be written into a sweep.")


def _secrets() -> list[tuple[str, str]]:
    named = ((name, value) for name, value in os.environ.items() if SECRET_VARIABLE.search(name))
    return [(name, value) for name, value in named if len(value) >= SHORTEST_SECRET]


def _text(text: str) -> str:
    """A text of several lines is written in triple quotes, so that it reads as the model will read it."""
    if "\n" not in text.strip() or not text.replace("\n", "").isprintable():
        return f'"{text}"' if text.isprintable() and not set(text) & set('"\\') else repr(text)
    escaped = re.sub(r'"(?="|\Z)', r'\\"', text.replace("\\", "\\\\"))
    return f'"""{escaped}"""'
