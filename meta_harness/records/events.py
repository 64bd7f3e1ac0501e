"""The lines of a trace. The ledger, resume, reuse and every per-item figure are derived from these."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from meta_harness.records.base import Record
from meta_harness.records.calls import Reply, Request, Role, Spend, ToolSpec


class Event(Record):
    event: str
    item: str = ""
    """An item's id, a learning step such as `learn-0`, or the proposer's turn."""
    trial: int = 0
    at: float = 0.0
    """Seconds that the sweep had been running."""


class Start(Event):
    """A later start of the same item and trial supersedes this one: the work was interrupted."""

    event: Literal["start"] = "start"
    input: str = ""


class RepeatedText(Record):
    """Characters `start` to `end` of a written text are a note. It stands for `length` characters of an earlier
    request, from `source` on in its system prompt and its messages' contents, joined by line breaks."""

    message: int | None = None
    """Which of the written messages has the note. None is the system prompt."""
    start: int
    end: int
    source: int
    length: int


class RepeatedMessages(Record):
    """A written message is a note. It stands for `count` messages of an earlier request, from `source` on."""

    message: int
    source: int
    count: int


class Repeats(Record):
    """The parts of a request that are not written again, because the earlier `call` of this item had them."""

    call: str
    texts: tuple[RepeatedText, ...] = ()
    messages: tuple[RepeatedMessages, ...] = ()
    tools: bool = False


class Asked(Event):
    """A request, without what the item has written before. `archive.trace.whole_requests` puts that back."""

    event: Literal["request"] = "request"
    call: str
    branch: str = ""
    continues: str = ""
    """An earlier call of this item. Its first `shared` messages, its system prompt and its tools are not
    written again."""
    shared: int = 0
    request: Request
    repeats: Repeats | None = None
    also_sent: tuple[str, ...] = ()
    """Text in a gateway client's body for which `request` has no place. Each piece is written once per item."""


class ModelSwapped(Event):
    """Written once for an item, before the first request that another model answers than the one that it names."""

    event: Literal["model_swap"] = "model_swap"
    named: str
    answered_by: str


class Sent(Event):
    """Written before a request is sent. If no outcome follows, the reply was lost and `reserved` is charged."""

    event: Literal["sent"] = "sent"
    call: str
    role: Role
    reserved: Spend


class Replied(Event):
    event: Literal["reply"] = "reply"
    call: str
    reply: Reply
    cost: Spend
    reused: bool = False
    """Another trace paid for this reply."""


class CallFailed(Event):
    event: Literal["call_failed"] = "call_failed"
    call: str
    error: str
    cost: Spend = Spend()
    rejected: bool = False
    """The request itself was at fault, so the failure replays. Any other is tried again."""
    too_long: bool = False


class ToolsOffered(Event):
    event: Literal["tools"] = "tools"
    tools: tuple[ToolSpec, ...]


class ToolUsed(Event):
    event: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: dict[str, JsonValue]
    branch: str = ""


class Approval(Event):
    """Written before an irreversible tool runs. If no result follows, nobody knows whether it did."""

    event: Literal["approval"] = "approval"
    id: str
    granted: bool
    asked: bool = False
    """A person decided, not the policy."""


FaultKind = Literal[
    "exception", "exit", "time", "memory", "output", "calls", "processes", "disk", "answer", "model"
]


class ToolAnswered(Event):
    event: Literal["tool_result"] = "tool_result"
    id: str
    result: str
    failure: FaultKind | None = None
    """Set if the call passed a limit, which fails the item. `result` is then the reason."""


class Said(Event):
    """One message between the harness, which is the assistant, and the item's user."""

    event: Literal["said"] = "said"
    role: Literal["user", "assistant"]
    text: str


Ending = Literal["user", "limit"]


class ConversationEnded(Event):
    """The user has left, or `limits.user_turns` is reached. Without this event, the harness stopped first."""

    event: Literal["conversation_end"] = "conversation_end"
    by: Ending


class Logged(Event):
    event: Literal["log"] = "log"
    branch: str = ""
    name: str
    data: dict[str, JsonValue] = Field(default_factory=dict)


class Printed(Event):
    event: Literal["print"] = "print"
    text: str


class Failed(Event):
    event: Literal["failure"] = "failure"
    kind: FaultKind
    reason: str
    traceback: str = ""


class Learned(Event):
    """The end of loading the harness, or of one learning step."""

    event: Literal["learned"] = "learned"
    used: Spend = Spend()


class Answered(Event):
    """Written before the scorer is asked."""

    event: Literal["answer"] = "answer"
    answer: str


class Unscored(Event):
    event: Literal["unscored"] = "unscored"
    fault: Literal["provider", "environment", "scorer"]
    reason: str


class Paused(Event):
    """The sweep stopped running at this time, which may be long after its last call."""

    event: Literal["pause"] = "pause"


WORKED_OUTSIDE = "worked_outside_the_item"
"""An oddity of an item. All others are those of a reply."""


def oddity_in_words(kind: str, count: int, replies: str = "") -> str:
    """Return an oddity with its count. `replies` goes before the words of those that are about replies."""
    if kind == WORKED_OUTSIDE:
        items = "item was" if count == 1 else "items were"
        return f"{count} {items} never touched (an assistant sees an item's files only if ctx.run starts it)"
    return f"{count} {replies}{kind.replace('_', ' ')}"


class Scored(Event):
    """The final event of an item and trial. It can be read without the events before it."""

    event: Literal["score"] = "score"
    score: float
    answer: str | None
    target: str | None
    failure: FaultKind | None = None
    feedback: str = ""
    metrics: dict[str, float] = Field(default_factory=dict)
    used: Spend = Spend()
    """Reused replies count too: this is what the harness would cost alone."""
    used_by_model: dict[str, Spend] = Field(default_factory=dict)
    """The same by the model's name. It is empty for a harness that can only reach the main model."""
    used_by_user: Spend = Spend()
    """What the simulated user's replies cost, reused ones too. It is no part of the harness's cost."""
    cache_discount: float = 0.0
    """With `goal=cheaper`, the dollars that the provider's cache took off `used`. Writing to it can cost extra."""
    oddities: dict[str, int] = Field(default_factory=dict)
    steps: int | None = None
    """The number of tool calls, or None if the task has no tools."""
    interventions: int = 0
    """Irreversible calls that were refused, or put to a person."""
    scorer_version: int = 1

    def holds_for(self, scorer_version: int) -> bool:
        """Whether this is the score under that version. A failure has no answer, so no scorer saw it."""
        return self.answer is None or self.scorer_version == scorer_version


AnyEvent = Annotated[
    Start
    | Asked
    | ModelSwapped
    | Sent
    | Replied
    | CallFailed
    | ToolsOffered
    | ToolUsed
    | Approval
    | ToolAnswered
    | Said
    | ConversationEnded
    | Logged
    | Printed
    | Failed
    | Learned
    | Answered
    | Unscored
    | Paused
    | Scored,
    Field(discriminator="event"),
]
