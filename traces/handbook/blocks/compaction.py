"""Compactor(ctx, result_characters=8000, history_characters=160000, keep=3): keeps an Agent's conversation short.
It clips long tool results, then drops old ones (the model can read either back), then summarises.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .prompts import sections

Message = dict[str, Any]
WORTH_DROPPING = 200
SUMMARISE = (
    "Summarise this work for someone who must carry it on without the transcript: the latest request, what was "
    "done, what failed and what remains. Keep exact names, values and the numbers of stored results."
)


@dataclass
class Compactor:
    ctx: Any
    result_characters: int = 8_000
    history_characters: int = 160_000
    keep: int = 3
    """How many of the latest tool results are never dropped."""
    _stored: dict[int, str] = field(default_factory=dict, init=False, repr=False)

    def clip(self, result: str) -> str:
        """Keeps both ends: an error or a total tends to come last."""
        if len(result) <= self.result_characters:
            return result
        half = self.result_characters // 2
        return f"{result[:half]}\n[Middle cut. {self._store(result)}]\n{result[-half:]}"

    def read_stored(self, number: int, start: int = 0) -> str:
        """Read part of a tool result that was cut or dropped, from the character `start` on."""
        if number not in self._stored:
            return f"Error: there is no stored result {number}."
        return self._stored[number][start : start + self.result_characters]

    def fit(self, messages: list[Message]) -> list[Message]:
        """A rewrite costs the prompt cache and the model's thinking, so it waits, and then frees half the room."""
        if _growth(messages) <= self.history_characters:
            return messages
        shorter = self._without_old_results(messages)
        if _growth(shorter) <= self.history_characters // 2:
            self.ctx.log("compacted", by="dropping")
            return shorter
        self.ctx.log("compacted", by="summarising")
        return self._summarised(shorter)

    def _store(self, result: str) -> str:
        number = len(self._stored) + 1
        self._stored[number] = result
        return f"All {len(result)} characters are in read_stored(number={number})."

    def _without_old_results(self, messages: Sequence[Message]) -> list[Message]:
        # `blocks` holds thinking, which a provider rejects once anything before it has changed.
        rebuilt = [{key: value for key, value in message.items() if key != "blocks"} for message in messages]
        results = [message for message in rebuilt if message["role"] == "tool"]
        for result in results[::-1][self.keep :]:
            if len(result["content"]) > WORTH_DROPPING:
                result["content"] = f"[Dropped. {self._store(result['content'])}]"
        return rebuilt

    def _summarised(self, messages: Sequence[Message]) -> list[Message]:
        """A new conversation. The first request, and one that is not yet answered, stay word for word."""
        transcript = "\n".join(json.dumps(message, ensure_ascii=False) for message in messages)
        summary = self.ctx.model(transcript, system=SUMMARISE).text
        unanswered = [messages[-1]] if messages[-1]["role"] == "user" else []
        progress = sections(work_so_far=summary or "The record of it was lost.")
        return [messages[0], {"role": "user", "content": progress}, *unanswered]


def _growth(messages: Sequence[Message]) -> int:
    """The first request cannot be shortened, so it does not count."""
    return len(json.dumps(messages[1:], ensure_ascii=False))
