"""What a harness said to an item's user, and did with its tools, in one attempt."""

from collections.abc import Iterable
from dataclasses import dataclass

from meta_harness.records.base import Json
from meta_harness.records.events import (
    Approval,
    ConversationEnded,
    Ending,
    Event,
    Said,
    ToolAnswered,
    ToolUsed,
)


@dataclass(frozen=True)
class AnsweredCall:
    call: ToolUsed
    result: str
    after: int
    """How many messages of the conversation came before it."""
    was_refused: bool = False
    """Whether it needed approval and got none, so that the tool did not run."""


@dataclass(frozen=True)
class Interaction:
    conversation: tuple[Said, ...] = ()
    tool_calls: tuple[AnsweredCall, ...] = ()
    """In the order in which their results came."""
    ended_by: Ending | None = None
    """None if the harness stopped first, or there is no user."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Interaction":
        """Read the events of one attempt, as `archive.trace.read_attempts` gives them."""
        conversation: list[Said] = []
        tool_calls: list[AnsweredCall] = []
        asked: dict[str, ToolUsed] = {}
        refused: set[str] = set()
        ended_by: Ending | None = None
        for event in events:
            match event:
                case Said():
                    conversation.append(event)
                case ConversationEnded():
                    ended_by = event.by
                case ToolUsed():
                    asked[event.id] = event
                case Approval(granted=False):
                    refused.add(event.id)
                case ToolAnswered() if event.id in asked:
                    call = asked[event.id]
                    tool_calls.append(AnsweredCall(call, event.result, len(conversation), call.id in refused))
        return cls(tuple(conversation), tuple(tool_calls), ended_by)

    def as_json(self) -> Json:
        """Return the form in which a task's own scorer and a judge get it."""
        return {
            "conversation": [{"role": said.role, "content": said.text} for said in self.conversation],
            "tool_calls": [
                {"name": c.call.name, "arguments": c.call.arguments, "result": c.result, "after": c.after}
                for c in self.tool_calls
            ],
            "ended_by": self.ended_by,
        }


NO_INTERACTION = Interaction()
