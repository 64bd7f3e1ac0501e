"""The real context around a scripted host, in this process. The host holds requests to a provider's rules."""

from meta_harness.records.base import digest
from meta_harness.records.calls import Request
from meta_harness.runtime.context import Context, TaskInfo


def use(tool, /, **arguments):
    """A scripted reply that calls a tool."""
    return {"name": tool, "arguments": arguments}


def in_turn(*replies):
    remaining = iter(replies)
    return lambda request: next(remaining)


def text_of(request):
    return "\n".join([request.system, *(message.content for message in request.messages)])


def last(request):
    return request.messages[-1].content


class Scripted(Context):
    """`script(request)` returns text or `use(...)`. Every reply thinks, and costs 100 tokens."""

    def __init__(self, script, tools=(), labels=(), corpus=()):
        super().__init__(TaskInfo("made-up", "Do the task.", list(labels)), self)
        self.tools = {tool.name: tool for tool in tools}
        self.corpus = corpus
        self.requests = []
        self._logs = []
        self._script = script

    def ask(self, message):
        request = Request.model_validate(message.request)
        require_acceptable(request)
        self.requests.append(request)
        said = self._script(request)
        calls = [] if isinstance(said, str) else [{"id": f"call-{len(request.messages)}", **said}]
        thinking = {"type": "thinking", "signature": signature(request, len(request.messages))}
        return {
            "message": {
                "role": "assistant",
                "content": "" if calls else said,
                "tool_calls": calls,
                "blocks": [thinking],
            },
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": 90, "output_tokens": 10},
        }

    def tell(self, message):
        self._logs.append(message)

    def logged(self, name):
        return [log.data for log in self._logs if log.name == name]


def signature(request, position):
    return digest([request.system, request.tools, request.messages[:position]])


def require_acceptable(request):
    messages = request.messages
    assert messages[-1].role != "assistant", "there is no prefill"
    assert request.max_tokens is None, "thinking needs room"
    called = [call.id for message in messages for call in message.tool_calls]
    assert called == [m.tool_call_id for m in messages if m.role == "tool"], "each call needs its result"
    for position, message in enumerate(messages):
        assert message.content.strip() or message.tool_calls, "a turn is empty"
        for block in message.blocks:
            assert block["signature"] == signature(request, position), "what came before thinking has changed"
