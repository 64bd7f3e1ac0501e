"""Writes a request as a local model's prompt, with its chat template, and reads tool calls from its reply."""

import itertools
import json
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jinja2

from meta_harness.models.base import tool_arguments
from meta_harness.models.local_tool_formats import KNOWN_FORMATS
from meta_harness.records.base import Json, digest
from meta_harness.records.calls import Message, Request, ToolCall, ToolSpec, Wire
from meta_harness.records.errors import Rejected

ID_LENGTH = 9
"""Mistral's templates refuse a call's id of any other length."""
OTHER_MODEL = "Choose a model that was trained for tools, or serve this one and use model=openai."

SAMPLE_CALL = ToolCall(id="a" * ID_LENGTH, name="look_up_weather", arguments={"city": "Oslo", "days": 2})
SAMPLE = Request(
    messages=(Message(role="user", content="Will it rain?"),),
    tools=(
        ToolSpec(
            name=SAMPLE_CALL.name,
            description="Gives the forecast.",
            parameters={
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Where."},
                    "days": {"type": "integer", "description": "How far ahead."},
                },
            },
        ),
    ),
)


class FoundCalls(NamedTuple):
    text: str
    """What the reply says besides its calls."""
    calls: tuple[ToolCall, ...]


class ChatFormat:
    def __init__(self, tokenizer: Any, ends: Collection[int]) -> None:
        self._tokenizer = tokenizer
        self._ends = ends

    def tokens(self, request: Request) -> list[int]:
        """Return the prompt. Raises Rejected if the model cannot be asked this."""
        if _offered_tools(request) and isinstance(self._call_format, str):
            raise Rejected(f"This local model cannot use tools: {self._call_format}. {OTHER_MODEL}")
        return self._render(request)

    def tool_calls(self, request: Request, prompt: list[int], written: list[int]) -> FoundCalls | None:
        """Return the calls in a finished reply. One that is malformed leaves the whole reply as text."""
        if not _offered_tools(request) or isinstance(self._call_format, str):
            return None
        return self._parse(self._call_format, request, prompt, written)

    def _render(self, request: Request, *, for_reply: bool = True) -> list[int]:
        chat, has_template = _chat(request), bool(self._tokenizer.chat_template)
        if has_template:
            try:
                text = self._tokenizer.apply_chat_template(
                    chat, tools=_offered_tools(request), add_generation_prompt=for_reply, tokenize=False
                )
            except (jinja2.TemplateError, TypeError, ValueError) as error:
                raise Rejected(f"the model's chat template refuses these messages: {error}") from None
        else:
            text = "\n\n".join(turn["content"] for turn in chat)
        tokens: list[int] = self._tokenizer(text, add_special_tokens=not has_template)["input_ids"]
        return tokens

    @cached_property
    def _call_format(self) -> Json | str:
        """The response template that reads back a call as the chat template writes it, or why there is none."""
        turn = Message(role="assistant", content="", tool_calls=(SAMPLE_CALL,))
        try:
            prompt = self._render(SAMPLE)
            if SAMPLE_CALL.name not in self._tokenizer.decode(prompt):
                return "its chat template has no place for them"
            answered = SAMPLE.model_copy(update={"messages": (*SAMPLE.messages, turn)})
            whole = self._render(answered, for_reply=False)
        except Rejected as rejection:
            return str(rejection)
        start = shared_length(prompt, whole)
        own = getattr(self._tokenizer, "response_template", None)
        for template in filter(None, [own, *KNOWN_FORMATS]):
            found = self._parse(template, SAMPLE, whole[:start], whole[start:])
            if found and list(map(_function, found.calls)) == [_function(SAMPLE_CALL)]:
                return template
        return "its chat template writes calls in no known format, and its tokenizer has no response_template"

    def _parse(
        self, template: Json, request: Request, prompt: list[int], written: list[int]
    ) -> FoundCalls | None:
        reply = self._tokenizer.decode(list(itertools.takewhile(lambda t: t not in self._ends, written)))
        # A call that the model only considers while thinking is not made.
        thought, end_of_thought, reply = reply.rpartition("</think>")
        is_read_whole = template not in KNOWN_FORMATS
        try:
            message = self._tokenizer.parse_response(
                written if is_read_whole else reply,
                template,
                prefix=prompt if is_read_whole else "",
                tools=_offered_tools(request),
            )
            calls = tuple(
                _tool_call(call.get("function", call), digest([prompt, written, number])[:ID_LENGTH])
                for number, call in enumerate(message.get("tool_calls", ()))
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        thinking = "" if is_read_whole else thought + end_of_thought
        return FoundCalls(thinking + message.get("content", ""), calls) if calls else None


def _tool_call(parsed: Json, call_id: str) -> ToolCall:
    arguments = parsed.get("arguments", {})
    as_text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(id=call_id, name=parsed["name"], arguments=tool_arguments(as_text))


def _offered_tools(request: Request) -> list[Json] | None:
    """Return the tools as chat templates take them. A client of the gateway can forbid or force their use."""
    choice = request.wire.options.get("tool_choice", "auto") if request.wire else "auto"
    kind = choice.get("type") if isinstance(choice, dict) else choice
    if not request.tools or kind == "none":
        return None
    if kind != "auto":
        raise Rejected("A local model cannot be forced to call a tool. Leave tool_choice at auto.")
    if request.wire and not _offers_only_functions(request.wire):
        raise Rejected("A local model takes only tools that have a JSON schema, and are listed in `tools`.")
    return [{"type": "function", "function": tool.model_dump()} for tool in request.tools]


def _offers_only_functions(wire: Wire) -> bool:
    """A client expects the calls of other tools, and of OpenAI's older `functions`, in shapes of their own."""
    plain = "custom" if wire.format == "messages" else "function"
    kinds = {tool.get("type") or plain for tool in wire.body.get("tools", ())}
    return kinds <= {plain} and "functions" not in wire.body


def _chat(request: Request) -> list[Json]:
    chat: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    names: dict[str, str] = {}
    for message in request.messages:
        turn: Json = {"role": message.role, "content": message.content}
        if message.tool_calls:
            names |= {call.id: call.name for call in message.tool_calls}
            turn["tool_calls"] = [
                {"id": call.id, "type": "function", "function": _function(call)}
                for call in message.tool_calls
            ]
        if message.role == "tool":
            turn |= {"tool_call_id": message.tool_call_id, "name": names.get(message.tool_call_id, "")}
        chat.append(turn)
    return chat


def _function(call: ToolCall) -> Json:
    return {"name": call.name, "arguments": call.arguments}


def shared_length(ours: Sequence[int], theirs: Sequence[int]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(differences, min(len(ours), len(theirs)))
