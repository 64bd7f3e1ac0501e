"""A model call in one form for every provider, and what it costs."""

import math
from typing import Any, Literal

from pydantic import Field, JsonValue

from meta_harness.records.base import Record

Role = Literal["harness", "proposer", "judge", "user"]
Block = dict[str, JsonValue]
WireFormat = Literal["messages", "chat", "responses", "embeddings"]


class ToolCall(Record):
    id: str
    name: str
    arguments: dict[str, JsonValue]


class Message(Record):
    role: Literal["user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    blocks: tuple[Block, ...] = ()


class ToolSpec(Record):
    name: str
    description: str = ""
    parameters: dict[str, JsonValue]
    """A JSON schema."""


class Wire(Record):
    """A request as a client of the gateway wrote it. The rest of the Request is its readable form."""

    format: WireFormat
    hash: str
    """A hash of everything in the body that decides the reply. It is part of the call's id."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The fields that the readable form has no place for."""
    headers: dict[str, str] = Field(default_factory=dict)
    body: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)


class HarnessRequest(Record):
    """All that `ctx.model` can ask for. It has no `wire`, so it cannot pass for a request of the gateway's."""

    messages: tuple[Message, ...]
    system: str = ""
    tools: tuple[ToolSpec, ...] = ()
    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0)
    stop: tuple[str, ...] = ()
    model: str = ""
    """The short name of a further model. It is empty for the sweep's main model."""


class Request(HarnessRequest):
    wire: Wire | None = None
    """Only the gateway sets this, from a body that it has screened."""
    images: dict[str, bytes] = Field(default_factory=dict, exclude=True, repr=False)
    """The file for each image tag in the request, by hash. A trace holds only the tags."""
    needs_images: bool = Field(default=False, exclude=True, repr=False)
    """Whether they are the task's, so that no score means anything unless this model takes images."""


class Usage(Record):
    input_tokens: int = 0
    """All of the prompt, cached or not."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class RateLimit(Record):
    """One of an account's limits, as the headers of a reply or an error state it."""

    unit: str
    """What is counted, such as `requests` or `input tokens`."""
    limit: float
    remaining: float
    reset: float = 0
    """Seconds until all of it is available again, or 0 if the provider does not say."""


class Reply(Record):
    text: str
    stop_reason: str = "end_turn"
    """Every provider's reason is given in Anthropic's words: end_turn, tool_use, stop_sequence, max_tokens, refusal."""
    stop_detail: str = ""
    """What else the provider says about why it stopped, such as the category of a refusal."""
    usage: Usage = Usage()
    stated_usd: float | None = None
    """What the call cost, if the provider says so."""
    rate_limits: tuple[RateLimit, ...] = Field(default=(), exclude=True, repr=False)
    """These set the pace of later calls, and are never stored."""
    tool_calls: tuple[ToolCall, ...] = ()
    blocks: tuple[Block, ...] = ()
    """The provider's own content, where it is more than `text`. Thinking has to be sent back unchanged."""
    ignored: tuple[str, ...] = ()
    """Sampling settings that the provider could not honour."""
    wire: dict[str, JsonValue] = Field(default_factory=dict)
    """The provider's whole reply, where a client of the gateway is waiting for it."""

    @property
    def message(self) -> Message:
        return Message(role="assistant", content=self.text, tool_calls=self.tool_calls, blocks=self.blocks)

    @property
    def oddities(self) -> list[str]:
        """Name what is unusual about the reply. A user would otherwise mistake these for wrong answers."""
        thought = any(block.get("type") in THINKING for block in self.blocks)
        found = {
            "refused": self.stop_reason == "refusal",
            "cut_off": self.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            "only_thinking": thought and not self.text.strip() and not self.tool_calls,
        }
        return [name for name, seen in found.items() if seen]


THINKING = ("thinking", "redacted_thinking", "reasoning")


class Spend(Record):
    calls: int = 0
    tokens: int = 0
    usd: float = 0.0
    """Dollars for the calls whose price is known."""
    unpriced: int = 0
    """How many of the calls have no known price."""

    @property
    def dollars(self) -> float | None:
        return None if self.unpriced else self.usd

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            calls=self.calls + other.calls,
            tokens=self.tokens + other.tokens,
            # Rounding makes a sum the same in whichever order the replies arrived.
            usd=round(self.usd + other.usd, 12),
            unpriced=self.unpriced + other.unpriced,
        )

    def __mul__(self, times: float) -> "Spend":
        return Spend(
            calls=round(self.calls * times),
            tokens=round(self.tokens * times),
            usd=self.usd * times,
            unpriced=max(round(self.unpriced * times), 1) if self.unpriced and times > 0 else 0,
        )


def dollars(usd: float | None) -> str:
    """Format an amount. An unknown price is never written as a number."""
    if usd is None:
        return "an unknown price"
    if usd >= 0.1 or not usd:
        return f"${usd:.2f}"
    decimals = 1 - math.floor(math.log10(usd))  # A small amount keeps two significant digits.
    return f"${usd:.{decimals}f}"


def in_words(spend: Spend) -> str:
    known = f"{dollars(spend.usd)} plus " if spend.unpriced and spend.usd else ""
    calls = "1 call" if spend.calls == 1 else f"{spend.calls:,} calls"
    return f"{known}{dollars(spend.dollars)} in {calls}"
