"""Gives the user's tools to an exported harness. They run in the user's process, and return text."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from meta_harness.environments.tool_guest.functions import as_text, binder_for, wrong_arguments
from meta_harness.records.calls import ToolSpec
from meta_harness.records.errors import InputError
from meta_harness.runtime.messages import ToolRequest

Tool = Callable[..., object]
Tools = Mapping[str, Tool] | Iterable[Tool]


class UserTools:
    """The task's tools are described as they were in the sweep, because those words are part of the prompt."""

    def __init__(self, tools: Tools, expected: Sequence[ToolSpec]) -> None:
        self._tools = dict(tools) if isinstance(tools, Mapping) else {_name(tool): tool for tool in tools}
        specs = {spec.name: spec for spec in expected}
        if missing := [name for name in specs if name not in self._tools]:
            raise InputError(f"This harness needs its task's tools. Pass tools= with: {', '.join(missing)}.")
        specs |= {name: _declared(name, tool) for name, tool in self._tools.items() if name not in specs}
        self.specs = list(specs.values())
        self._binders = {name: _binder(name, tool) for name, tool in self._tools.items()}

    async def call(self, request: ToolRequest) -> str:
        """Arguments and results are converted as in the sweep, or the model would be sent other text."""
        name, arguments = request.name, request.arguments
        try:
            binder = self._binders[name]
            try:
                bound = (
                    binder.validate_python(arguments)
                    if binder
                    else functools.partial(self._tools[name], **arguments)
                )
            except ValidationError as error:
                return wrong_arguments(name, error)
            result = await asyncio.to_thread(bound)
            return as_text(await result if inspect.isawaitable(result) else result)
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}"


def _binder(name: str, tool: Tool) -> TypeAdapter[Callable[[], Any]] | None:
    """None for a callable without usable types, which gets its arguments as they come."""
    try:
        return binder_for(name, tool) if inspect.isroutine(tool) else None
    except (TypeError, ValueError, NameError, RuntimeError):
        return None


def _name(tool: Any) -> str:
    return str(getattr(tool, "name", None) or tool.__name__)


def _declared(name: str, tool: Any) -> ToolSpec:
    if not callable(tool) or not isinstance(getattr(tool, "parameters", None), Mapping):
        raise InputError(f"The tool {name!r} must be callable, with a JSON schema as its `parameters`.")
    description = getattr(tool, "description", None) or inspect.getdoc(tool) or ""
    return ToolSpec(name=name, description=description, parameters=dict(tool.parameters))
