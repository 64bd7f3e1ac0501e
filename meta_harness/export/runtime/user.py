"""In an export, a function of the caller's is the user."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future

from meta_harness.environments.base import UserReply
from meta_harness.records.calls import Spend
from meta_harness.records.errors import InputError
from meta_harness.records.events import Said

UserFunction = Callable[[str], str | Awaitable[str | None] | None]
"""Gets what the harness says, and returns the user's reply, or None to end the conversation."""


class FunctionUser:
    used = Spend()

    def __init__(self, function: UserFunction) -> None:
        self._function = function

    async def reply(self, conversation: Sequence[Said]) -> UserReply:
        """What the function raises reaches the caller of `solve`, and never the harness."""
        text = await _in_own_thread(self._function, conversation[-1].text)
        if inspect.isawaitable(text):
            text = await text
        if not isinstance(text, str | None):
            raise InputError(f"The function for the user returned {type(text).__name__}, not text or None.")
        return UserReply(text or "", is_last=text is None)


async def _in_own_thread(function: UserFunction, text: str) -> object:
    """A person may take minutes. That must not use up the tools' threads, or keep Python from exiting."""
    outcome: Future[object] = Future()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(text))
            except StopIteration:  # asyncio cannot pass this one on.
                outcome.set_exception(InputError("The function for the user raised StopIteration."))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(outcome)
