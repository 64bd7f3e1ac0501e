"""tool(function): a tool from a typed function and its docstring; Tool(name, description, parameters, function)
spells one out. Either can stand beside those in `ctx.tools`, or wrap one.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args, get_origin

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""
    function: Callable[..., object]

    def __call__(self, /, **arguments: object) -> str:
        """As with a task's tools, a failure comes back as text, so that the model can try something else."""
        try:
            return str(self.function(**arguments))
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}"


def tool(function: Callable[..., object]) -> Tool:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    schema = {
        "type": "object",
        "properties": {parameter.name: _schema(parameter.annotation) for parameter in parameters},
        "required": [parameter.name for parameter in parameters if parameter.default is parameter.empty],
    }
    return Tool(function.__name__, inspect.getdoc(function) or "", schema, function)


def _schema(annotation: Any) -> dict[str, Any]:
    kind = _TYPES.get(get_origin(annotation) or annotation)
    if kind == "array":
        return {"type": kind, "items": _schema(next(iter(get_args(annotation)), Any))}
    return {"type": kind} if kind else {}
