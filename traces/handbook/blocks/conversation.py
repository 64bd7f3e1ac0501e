"""converse(ctx, problem, respond): the loop of a task with a user. `respond(message)` returns what to say next;
it may be `Agent(...).ask`, or any function that keeps its own history. It returns the last thing said.
"""

from collections.abc import Callable
from typing import Any

from .thinking import without_thinking

GREETING = "Hello! How can I help you today?"


def converse(ctx: Any, problem: str, respond: Callable[[str], str], greeting: str = GREETING) -> str:
    """`problem` is the user's first message. If there is none, the user is greeted first."""
    said = ""
    message = problem or ctx.user(greeting)
    while message is not None:
        said = without_thinking(respond(message))
        message = ctx.user(said)
    return said
