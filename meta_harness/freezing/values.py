"""Writes constants as source that a person would be content to edit."""

import dataclasses
import datetime
import enum
import functools
import logging
import math
import os
import re
import string
import sys
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, ForwardRef, TypeVar, get_args, get_origin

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


def is_known_by_name(value: object) -> bool:
    """Whether it is a function or a class that has to be defined or imported, since no expression makes it."""
    return callable(value) and hasattr(value, "__name__") and not is_made_by_expression(value)


def is_made_by_expression(value: object) -> bool:
    """Type aliases such as `Literal["a", "b"]` and the like can be called, but have no `def` or `class`."""
    return bool(get_args(value)) or _is_method_of_constant(value) or _is_from_namedtuple(value)


def _is_method_of_constant(value: object) -> bool:
    """Such as `PROMPT.format`. The method of an object that can change would act on a copy of it."""
    return isinstance(getattr(value, "__self__", None), str | re.Pattern | string.Template)


def _is_from_namedtuple(value: object) -> bool:
    is_tuple_class = isinstance(value, type) and value.__bases__ == (tuple,) and hasattr(value, "_fields")
    return is_tuple_class and not vars(value).get("__annotations__")


class ValueWriter:
    """`name_of` gives the name by which the file knows a function or a class, and defines or imports it there."""

    def __init__(self, name_of: Callable[[object], str]) -> None:
        self._name_of = name_of
        self._secrets = {
            variable: value
            for variable, value in os.environ.items()
            if SECRET_VARIABLE.search(variable) and len(value) >= SHORTEST_SECRET
        }

    def write(self, value: object, indent: str = "") -> str:
        inner = indent + "    "
        if type(value) in _SCALARS:
            return self._scalar(value)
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

    def _scalar(self, value: object) -> str:
        if isinstance(value, str):
            # A key that the code read from the environment would otherwise be written into the sweep.
            for variable, secret in self._secrets.items():
                if secret in value:
                    raise CannotFreeze(
                        f"holds the value of {variable}", "A key must not be written into a sweep."
                    )
            return _text(value)
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        return repr(value)

    def _type_hint(self, value: object, indent: str) -> str | None:
        if value is Ellipsis or value is NoneType:
            return "..." if value is Ellipsis else "None"
        if isinstance(value, ForwardRef):
            return self.write(value.__forward_arg__)
        if arguments := [self.write(argument, indent) for argument in get_args(value)]:
            if isinstance(value, UnionType):
                return " | ".join(arguments)
            return _listed(f"{self._name_of(get_origin(value))}[", arguments, "]", indent)
        return None

    def _object(self, value: Any, indent: str) -> str:
        kind = type(value)
        if hint := self._type_hint(value, indent):
            return hint
        if _is_method_of_constant(value):
            return f"{self.write(value.__self__, indent)}.{value.__name__}"
        if kind is type({}.keys()):
            return f"dict.fromkeys({self.write(list(value), indent)}).keys()"
        if isinstance(value, enum.Enum):
            return f"{self._name_of(kind)}.{value.name}"
        if kind.__module__ == "numpy" and hasattr(value, "tolist") and hasattr(value, "dtype"):
            if kind.__name__ != "ndarray":
                return self.write(value.tolist(), indent)
            from numpy import array

            return self._call(array, [value.tolist()], {"dtype": str(value.dtype)}, indent)
        if made := _constructor_arguments(value):
            return self._call(*made, indent)
        if is_known_by_name(value):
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
    return _standard_arguments(value) or _tool_arguments(value) or _pandas_arguments(value)


def _pandas_arguments(value: Any) -> tuple[object, list[object], dict[str, object]] | None:
    """A column's `unique()` values and its `value_counts().index` are the usual ways to list labels."""
    if type(value).__module__.partition(".")[0] != "pandas":
        return None
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.Index):
        return pandas.Index, [value.tolist()], {}
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return pandas.array, [value.tolist()], {"dtype": str(value.dtype)}
    return None


def _standard_arguments(value: Any) -> tuple[object, list[object], dict[str, object]] | None:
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
        case datetime.datetime(tzinfo=None) if kind is datetime.datetime:
            return kind, [*value.timetuple()[:6], value.microsecond], {}
    return None


def _tool_arguments(value: Any) -> tuple[object, list[object], dict[str, object]] | None:
    """These are the standard library's objects that code works with, and not its data."""
    kind = type(value)
    match value:
        case string.Template():
            return kind, [value.template], {}
        case SimpleNamespace():
            return kind, [], vars(value)
        case logging.Logger():
            return logging.getLogger, [value.name], {}
        case TypeVar():
            return kind, [value.__name__, *value.__constraints__], {}
        case _ if _is_from_namedtuple(value):
            defaults = list(value._field_defaults.values())
            return namedtuple, [value.__name__, value._fields], {"defaults": defaults} if defaults else {}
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


def _text(text: str) -> str:
    """A text of several lines is written in triple quotes, so that it reads as the model will read it."""
    if "\n" not in text.strip() or not text.replace("\n", "").isprintable():
        return f'"{text}"' if text.isprintable() and not set(text) & set('"\\') else repr(text)
    escaped = re.sub(r'"(?="|\Z)', r'\\"', text.replace("\\", "\\\\"))
    return f'"""{escaped}"""'
