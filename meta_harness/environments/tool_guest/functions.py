"""Tools that are the public functions of a Python file."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from . import Json
from .outages import ServiceDown, is_outage

if TYPE_CHECKING:
    import asyncio

_ANYTHING = TypeAdapter[object](Any)


class _Untitled(GenerateJsonSchema):
    """A title only repeats its parameter's name, and is paid for in every prompt."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Functions:
    def __init__(self, file: str) -> None:
        sys.path.insert(0, str(Path(file).parent))
        module = importlib.import_module(Path(file).stem)
        own = (
            name
            for name, value in vars(module).items()
            if name[0] != "_" and inspect.isroutine(value) and value.__module__ == module.__name__
        )
        self._functions = {name: getattr(module, name) for name in getattr(module, "__all__", own)}
        self._binders = {name: binder_for(name, function) for name, function in self._functions.items()}

    @functools.cached_property
    def _runner(self) -> "asyncio.Runner":
        import asyncio  # Every item loads its tools anew, and few tools need this.

        return asyncio.Runner()

    def tools(self) -> list[Json]:
        return [
            {
                "name": name,
                "description": inspect.getdoc(self._functions[name]) or "",
                "parameters": binder.json_schema(schema_generator=_Untitled),
            }
            for name, binder in self._binders.items()
        ]

    def call(self, name: str, arguments: Json) -> str:
        try:
            bound = self._binders[name].validate_python(arguments)
        except ValidationError as error:
            return wrong_arguments(name, error)
        try:
            result = bound()
            if inspect.iscoroutine(result):
                result = self._runner.run(result)
            return as_text(result)
        except MemoryError:
            raise
        except Exception as error:
            description = f"{type(error).__name__}: {error}"
            if is_outage(error):
                raise ServiceDown(description) from None
            return f"Error: {description}"


def wrong_arguments(name: str, error: ValidationError) -> str:
    problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return f"Error: wrong arguments for {name}. {'; '.join(problems)}."


def as_text(result: object) -> str:
    if result is None:
        return "Done."
    return result if isinstance(result, str) else _ANYTHING.dump_json(result, fallback=str).decode()


def binder_for(name: str, function: Callable[..., object]) -> TypeAdapter[Callable[[], Any]]:
    """Return a checker that converts a tool's arguments without running it.

    Wrong arguments and an error inside the tool can then be told apart.
    """
    for parameter in inspect.signature(function).parameters.values():
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not named or parameter.annotation is parameter.empty:
            raise TypeError(
                f"the parameter {parameter.name!r} of {name} must be a named one with a type. "
                f"If it is no tool, call it _{name}"
            )

    @functools.wraps(function)
    def bind(*given: object, **named: object) -> Callable[[], object]:
        return functools.partial(function, *given, **named)

    return TypeAdapter(cast(Any, bind))
