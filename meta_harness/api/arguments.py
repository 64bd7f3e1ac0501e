"""Checks the arguments of the public Python API against its type hints, so that a mistake gives an `InputError`."""

import functools
import inspect
import numbers
import os
from collections.abc import Callable
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from meta_harness.records.errors import InputError, suggestion

P = ParamSpec("P")
T = TypeVar("T")

AnyPath = str | os.PathLike[str]
Place = Annotated[AnyPath, "a path"]
OptionalPlace = Annotated[AnyPath | None, "a path"]
CandidateName = Annotated[str | int, 'a candidate\'s id, name or number, or "best"']
OptionalText = Annotated[str | None, "text"]
Flag = Annotated[bool, "True or False"]


def checked_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """A parameter is checked if its hint is `Annotated` with the words for what it takes."""
    signature = inspect.signature(function)
    title = function.__qualname__.removesuffix(".__init__").removeprefix("Python")

    @functools.wraps(function)
    def checking(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise InputError(f"{title}(): {error}. {_advice(signature, list(keywords))}") from None
        for name, value in bound.arguments.items():
            hint = signature.parameters[name].annotation
            if get_origin(hint) is Annotated and not _fits(value, get_args(hint)[0]):
                raise InputError(f"{title}(): {name} must be {get_args(hint)[1]}, not {described(value)}.")
        return function(*arguments, **keywords)

    return checking


def described(value: object) -> str:
    text = repr(value) if isinstance(value, str | int | float | list | tuple | None) else ""
    return text if 0 < len(text) <= 60 else f"an object of type {type(value).__name__}"


def _advice(signature: inspect.Signature, keywords: list[str]) -> str:
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    names = [parameter.name for parameter in parameters]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if not takes_any and (unknown := [keyword for keyword in keywords if keyword not in names]):
        return suggestion(unknown[0], names)
    positional = [
        parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    return f"It takes ({', '.join(positional)}), and anything else as a keyword."


def _fits(value: object, hint: Any) -> bool:
    if type(value) in (hint, *get_args(hint)):
        return True  # Reading a sweep has to start quickly, and building a validator takes time.
    is_numpy_integer = isinstance(value, numbers.Integral) and not isinstance(value, int)
    try:
        _validator(hint).validate_python(int(str(value)) if is_numpy_integer else value, strict=True)
    except ValidationError:
        return False
    return True


@functools.cache
def _validator(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
