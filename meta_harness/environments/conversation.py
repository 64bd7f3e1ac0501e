"""`UserConversation`: the one path for what a harness and its user say to each other, in a sweep and in an export."""

import asyncio
from collections.abc import Callable

from meta_harness.environments.base import User
from meta_harness.records.events import ConversationEnded, Ending, Event, Said
from meta_harness.workers.executor import Fault

MOST_CHARACTERS = 20_000
"""A longer message is the harness's fault. Otherwise it could make the user's model refuse, and go unscored."""


class UserConversation:
    """Records each message, and keeps to the limit on turns. What is said after the end reaches nobody."""

    def __init__(self, user: User, opening: str, most_turns: int, record: Callable[[Event], None]) -> None:
        """`opening` is the user's first message. If it is empty, the harness speaks first."""
        self.user = user
        self._turns_left = most_turns
        self._record = record
        self._messages: list[Said] = []
        self._one_at_a_time = asyncio.Lock()
        self._user_is_leaving = False
        self._is_over = False
        if opening:
            self._add(Said(role="user", text=opening))

    async def say(self, text: str) -> str | None:
        """Return the user's reply, or None if there will be no more."""
        async with self._one_at_a_time:
            if self._is_over:
                return None
            if len(text) > MOST_CHARACTERS:
                raise Fault("output", f"it sent the user a message of over {MOST_CHARACTERS:,} characters")
            self._add(Said(role="assistant", text=text))
            if self._user_is_leaving or not self._turns_left:
                self._end("user" if self._user_is_leaving else "limit")
                return None
            self._turns_left -= 1
            reply = await self.user.reply(self._messages)
            if reply.is_last and not reply.text:
                self._end("user")
                return None
            # Last words such as "Yes, cancel it. Goodbye." still have to be acted on, so they are passed on.
            self._user_is_leaving = reply.is_last
            self._add(Said(role="user", text=reply.text))
            return reply.text

    def finish(self) -> None:
        """Call this when the harness has returned. It need not have answered the user's last words."""
        if self._user_is_leaving and not self._is_over:
            self._end("user")

    def _add(self, said: Said) -> None:
        self._messages.append(said)
        self._record(said)

    def _end(self, by: Ending) -> None:
        self._is_over = True
        self._record(ConversationEnded(by=by))
