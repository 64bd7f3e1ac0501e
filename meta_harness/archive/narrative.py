"""Turns one item's events into text that a person or a model can read."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from os.path import commonprefix
from typing import NamedTuple

from meta_harness.archive.trace import whole_requests
from meta_harness.records import events as kinds
from meta_harness.records.calls import Message, Request, ToolCall
from meta_harness.records.events import Event
from meta_harness.runtime.images import IMAGE_PARTS, hashes_in, tag_of

PROMPT_ROLES = ("system", "user", "assistant")
SHORTEST_SHARED = 300
"""A repeated start of a prompt is left out from this many characters on."""
PROMPTS_REMEMBERED = 8
ENDINGS = {"user": "The user has left.", "limit": "All the turns of limits.user_turns are used."}


class Passage(NamedTuple):
    heading: str
    text: str

    @property
    def is_prompt(self) -> bool:
        return self.heading.partition(" ")[0] in PROMPT_ROLES


def narrate(events: Sequence[Event]) -> Iterator[Passage]:
    """Yield the passages that describe the events. Each turn of a conversation appears only once."""
    last_reply: Message | None = None
    results = {event.result for event in events if isinstance(event, kinds.ToolAnswered)}
    requests = whole_requests(events)
    from_user = {e.text for e in events if isinstance(e, kinds.Said) and e.role == "user"}
    for event in events:
        if isinstance(event, kinds.Asked):
            earlier = requests.get(event.continues)
            unseen = event.request if event.repeats else _added_to(earlier, requests[event.call])
            yield from _request_passages(event, unseen, last_reply, results, from_user)
        elif isinstance(event, kinds.ModelSwapped):
            yield Passage("another model", f"The code names {event.named}, and {event.answered_by} answers.")
        elif isinstance(event, kinds.Replied):
            last_reply = event.reply.message
            yield Passage(_reply_heading(event), _text(last_reply))
        elif isinstance(event, kinds.ToolUsed):
            if not last_reply or [call_text(call) for call in last_reply.tool_calls] != [call_text(event)]:
                yield Passage("tool call", call_text(event))
        elif isinstance(event, kinds.Said | kinds.ConversationEnded):
            yield _conversation_passage(event, last_reply)
        elif isinstance(event, kinds.Start) and event.input in from_user:
            continue  # It follows as the user's first message.
        elif passage := _passage(event):
            yield passage


def _conversation_passage(event: kinds.Said | kinds.ConversationEnded, last_reply: Message | None) -> Passage:
    if isinstance(event, kinds.ConversationEnded):
        return Passage("end of the conversation", ENDINGS[event.by])
    if event.role == "user":
        return Passage("from the user", event.text)
    is_passed_on = event.text and last_reply and event.text == last_reply.content
    return Passage("to the user", "(the reply above)" if is_passed_on else event.text)


def _reply_heading(event: kinds.Replied) -> str:
    reply = event.reply
    facts = [f"{reply.usage.input_tokens} tokens in, {reply.usage.output_tokens} out", *reply.oddities]
    if event.reused:
        facts.append("reused")
    facts += [f"ignored {name}" for name in reply.ignored]
    return f"model ({', '.join(facts)})"


def _added_to(earlier: Request | None, request: Request) -> Request:
    """Return a request without the system prompt and the leading messages that an earlier one had too."""
    if not earlier:
        return request
    shared = 0
    for ours, theirs in zip(request.messages, earlier.messages, strict=False):
        if ours != theirs:
            break
        shared += 1
    system = "" if request.system == earlier.system else request.system
    return request.model_copy(update={"system": system, "messages": request.messages[shared:]})


def _request_passages(
    event: kinds.Asked,
    request: Request,
    last_reply: Message | None,
    tool_results: set[str],
    from_user: set[str],
) -> Iterator[Passage]:
    """Yield the parts of a request that the narrative has not already shown as a reply, a result or a message."""
    where = f" (branch {event.branch})" if event.branch else ""
    if request.model:
        yield Passage(f"model asked{where}", request.model)
    if request.system:
        yield Passage(f"system{where}", request.system)
    for message in request.messages:
        is_last_reply = last_reply and (message.role, _text(message)) == (last_reply.role, _text(last_reply))
        is_tool_result = message.role == "tool" and message.content in tool_results
        is_from_user = message.role == "user" and message.content in from_user
        is_shown = is_last_reply or is_tool_result or is_from_user
        if not ((event.continues or event.repeats) and is_shown):
            yield Passage(f"{message.role}{where}", _text(message))
    if event.also_sent:
        yield Passage(f"also sent{where}", "\n".join(event.also_sent))


def _passage(event: Event) -> Passage | None:
    match event:
        case kinds.Start(input=text) if text:
            return Passage("input", text)
        case kinds.CallFailed(error=text, rejected=False):
            return Passage("failed call", text)
        case kinds.Approval():
            who = "a person" if event.asked else "the policy"
            return Passage("approval", f"{'granted' if event.granted else 'refused'} by {who}")
        case kinds.ToolAnswered(result=text):
            return Passage("tool result", text)
        case kinds.Logged():
            return Passage(f"log {event.name}", json.dumps(event.data, ensure_ascii=False))
        case kinds.Printed(text=text):
            return Passage("printed", text.rstrip("\n"))
        case kinds.Failed():
            return Passage(f"failure ({event.kind})", event.traceback.rstrip() or event.reason)
        case kinds.Unscored():
            return Passage(f"unscored (the {event.fault}'s fault)", event.reason)
        case kinds.Scored():
            facts = {"answer": event.answer, "target": event.target, "feedback": event.feedback or None}
            lines = [f"{name}: {fact}" for name, fact in facts.items() if fact is not None]
            return Passage(f"score {event.score:g}", "\n".join(lines))
    return None


def _text(message: Message) -> str:
    images = hashes_in(str([block for block in message.blocks if block.get("type") in IMAGE_PARTS]))
    return "\n".join(
        filter(None, [*map(tag_of, images), message.content, *map(call_text, message.tool_calls)])
    )


def call_text(call: ToolCall | kinds.ToolUsed) -> str:
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"


def gist(failure: kinds.Failed) -> str:
    """Name the kind of error and where it arose. Its message is left out, since that may quote an item."""
    places = [line.strip() for line in failure.traceback.splitlines() if line.startswith('  File "')]
    return f"{failure.reason.partition(':')[0][:60]} {''.join(places[-1:])[:120]}".strip()


def as_text(events: Sequence[Event], most: int | None = None) -> str:
    """A passage longer than `most` characters is cut in the middle."""
    return _joined(narrate(events), most)


def _joined(passages: Iterable[Passage], most: int | None) -> str:
    return "\n".join(f"[{heading}]\n{clipped(text, most)}" for heading, text in passages)


def clipped(text: str, most: int | None, start_share: float = 0.5) -> str:
    """Cut the middle out of a text that is longer than `most` characters."""
    if most is None or len(text) <= most:
        return text
    start = int(most * start_share)
    return f"{text[:start]}\n[... {len(text) - most} characters ...]\n{text[start - most :]}"


class Narrator:
    """Turns several items into text, one after another. What their prompts begin with is shown only once."""

    def __init__(self) -> None:
        self._prompts: list[str] = []

    def as_text(self, events: Sequence[Event], most: int | None = None) -> str:
        """A prompt or any other passage that is longer than `most` characters is cut in the middle."""
        parts: list[str] = []
        for is_prompt, passages in groupby(narrate(events), lambda passage: passage.is_prompt):
            if is_prompt:
                prompt = self._without_shared_start(_joined(passages, None))
                # A prompt usually begins with examples, and ends with what belongs to this item.
                parts.append(clipped(prompt, most, start_share=0.2))
            else:
                parts.append(_joined(passages, most))
        return "\n".join(parts)

    def _without_shared_start(self, prompt: str) -> str:
        starts = (commonprefix([prompt, earlier]) for earlier in self._prompts)  # noqa: RUF071
        shared = max(map(len, starts), default=0)
        self._prompts = [*self._prompts, prompt][-PROMPTS_REMEMBERED:]
        # The line in which the prompts first differ is shown whole, unless it is long.
        line_start = prompt.rfind("\n", 0, shared) + 1
        start = line_start if shared - line_start < SHORTEST_SHARED else shared
        if start < SHORTEST_SHARED:
            return prompt
        return f"[the prompt's first {start:,} characters are as above]\n{prompt[start:]}"
