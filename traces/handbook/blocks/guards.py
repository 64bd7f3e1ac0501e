"""step_limit(n), token_limit(n), repeat_limit(n): guards that stop an Agent; each takes its replies so far and
returns a reason, or None. forbid(tool, pattern, reason): the same tool, refusing arguments that match.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from .tools import Tool

Guard = Callable[[Sequence[Any]], str | None]


def step_limit(most: int) -> Guard:
    """A step is a reply that calls tools."""

    def guard(replies: Sequence[Any]) -> str | None:
        steps = sum(bool(reply.tool_calls) for reply in replies)
        return f"all {most} steps are used" if steps > most else None

    return guard


def token_limit(most: int) -> Guard:
    """Counts each call's prompt and reply, so a long conversation is paid for again at every step."""

    def guard(replies: Sequence[Any]) -> str | None:
        tokens = sum(reply.usage.input_tokens + reply.usage.output_tokens for reply in replies)
        return f"all {most} tokens are used" if tokens > most else None

    return guard


def repeat_limit(most: int) -> Guard:
    """Only repeats in a row count: running the same test after each edit is progress."""

    def guard(replies: Sequence[Any]) -> str | None:
        latest = [[(call.name, call.arguments) for call in r.tool_calls] for r in replies[-most - 1 :]]
        stuck = latest.count(latest[-1]) > most
        return f"the same action was already taken {most} times in a row" if stuck else None

    return guard


def forbid(tool: Any, pattern: str, reason: str) -> Tool:
    """The agent reads the reason and carries on. This steers a model; the sandbox is what confines it."""

    def checked(**arguments: object) -> object:
        if any(re.search(pattern, str(value)) for value in arguments.values()):
            return f"Error: not run, because {reason}."
        return tool(**arguments)

    return Tool(tool.name, tool.description, tool.parameters, checked)
