"""Agent(ctx, system, tools=(), guards=GUARDS, compactor=None).ask(prompt): the tool loop. It returns the first
reply that calls no tool, and the next `ask` continues the conversation. `.stopped` says why a guard stopped it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .compaction import Compactor, Message
from .guards import Guard, repeat_limit, step_limit
from .tools import tool

GUARDS = (step_limit(20), repeat_limit(3))


class Agent:
    """One conversation. Make it in `solve`, and give each parallel branch its own.

    Guards see every reply since the agent was made, so their limits cover all of its `ask`s together.
    The system prompt and the tools never change, because the model's thinking is bound to them.
    """

    def __init__(
        self,
        ctx: Any,
        system: str,
        tools: Mapping[str, Any] | Iterable[Any] = (),
        guards: Sequence[Guard] = GUARDS,
        compactor: Compactor | None = None,
    ) -> None:
        self._ctx = ctx
        self._system = system
        self._guards = guards
        self._compactor = compactor or Compactor(ctx)
        offered: Iterable[Any] = tools.values() if isinstance(tools, Mapping) else tools
        self._tools = {each.name: each for each in offered}
        if self._tools:
            self._tools.setdefault("read_stored", tool(self._compactor.read_stored))
        self._replies: list[Any] = []
        self.messages: list[Message] = []
        self.stopped: str | None = None

    def ask(self, prompt: str) -> str:
        self.messages.append({"role": "user", "content": prompt})
        self.stopped = None
        while (reply := self._think()).tool_calls:
            self.stopped = next(filter(None, (guard(self._replies) for guard in self._guards)), None)
            if self.stopped:
                return self._wrap_up(reply)
            self.messages += [call.result(self._act(call)) for call in reply.tool_calls]
        return str(reply.text)

    def _think(self) -> Any:
        self.messages = self._compactor.fit(self.messages)
        reply = self._ctx.model(self.messages, system=self._system, tools=self._tools)
        self._replies.append(reply)
        # Providers reject a history with an empty turn in it.
        silent = not reply.text.strip() and not reply.tool_calls
        self.messages.append({"role": "assistant", "content": "(no reply)"} if silent else reply.message)
        return reply

    def _act(self, call: Any) -> str:
        if call.name not in self._tools:
            return f"Error: there is no tool named {call.name}. The tools are: {', '.join(self._tools)}."
        return self._compactor.clip(self._tools[call.name](**call.arguments)) or "(no output)"

    def _wrap_up(self, reply: Any) -> str:
        """One more reply, since an answer from partial work beats none."""
        self._ctx.log("stopped", reason=self.stopped)
        self._refuse(reply)
        last = self._think()
        self._refuse(last)
        return str(last.text)

    def _refuse(self, reply: Any) -> None:
        refusal = f"Error: not run, because {self.stopped}. Call no more tools: finish with what you know."
        self.messages += [call.result(refusal) for call in reply.tool_calls]
