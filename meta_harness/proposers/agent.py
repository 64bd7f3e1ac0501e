"""The built-in coding agent: a model with a shell and file tools, in a loop."""

from collections.abc import Sequence

from meta_harness.proposers.base import (
    LIMIT_WARNING,
    Assignment,
    LimitReached,
    is_near_limit,
    refusal,
    require_affordable,
    until_limit,
)
from meta_harness.proposers.brief import render, split_brief, template
from meta_harness.proposers.tools import AgentTools
from meta_harness.records.base import digest
from meta_harness.records.calls import Message, Reply, Request, ToolCall
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import Rejected
from meta_harness.records.events import Event, Replied, ToolAnswered, ToolUsed
from meta_harness.records.settings import Settings

SYSTEM = (
    "You are a coding agent working alone: nobody will answer questions. Use the tools to do what the brief "
    "asks. The tool calls of one reply run in order, so put all that you can into one reply. A shell command "
    "may take {seconds:g} s."
)
MOST_REMINDERS = 2


class AgentProposer:
    has_try_tool = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def check(self, starting: Sequence[Proposal]) -> None:
        """Any starting harness will do."""

    async def propose(self, assignment: Assignment) -> None:
        with until_limit(assignment):
            await Conversation(assignment, self._settings).run()


class Conversation:
    """One iteration. History is only ever appended to, as thinking blocks and the prompt cache both need.

    After an interruption it runs again from the top. Recorded tool results are given back as they were, so
    each request is the same as before and its reply is reused.
    """

    def __init__(self, assignment: Assignment, settings: Settings) -> None:
        assert assignment.meter
        self._assignment = assignment
        self._meter = assignment.meter
        self._recorder = assignment.recorder
        self._limits = settings.proposer
        self._wanted = settings.proposals
        self._tools = AgentTools(assignment, settings.proposer.shell_seconds)
        self._recorded = _recorded_results(assignment.earlier_events)
        # The part of the brief that never changes goes into the system prompt, at whose end the cache is marked.
        stable, self._brief = split_brief(assignment.brief)
        self._system = f"{SYSTEM.format(seconds=settings.proposer.shell_seconds)}\n\n{stable}".rstrip()
        self._messages = [Message(role="user", content=self._brief)]
        self._context_tokens = 0
        self._reminders = 0

    async def run(self) -> None:
        for turn in range(1, self._limits.turns + 1):
            self._assignment.progress.working(self._assignment.label, turn, self._limits.turns)
            reply = await self._next_reply()
            if reply.text or reply.tool_calls or reply.blocks:
                self._messages.append(reply.message)
            if reply.tool_calls:
                await self._use_tools(reply, turn)
                if self._tools.commands.is_complete:
                    return
            elif reminder := self._reminder():
                self._messages.append(Message(role="user", content=reminder))
            else:
                return
        raise LimitReached(f"proposer.turns={self._limits.turns}")

    async def _next_reply(self) -> Reply:
        if self._context_tokens > self._limits.context_tokens:
            await self._restart_from_summary()
        while True:
            try:
                reply = await self._ask(self._request())
            except Rejected as rejection:
                if not rejection.too_long or self._context_tokens == 0:
                    raise refusal(rejection) from None
                await self._restart_from_summary()
            else:
                self._context_tokens = reply.usage.tokens
                return reply

    def _request(self) -> Request:
        return Request(messages=tuple(self._messages), system=self._system, tools=self._tools.specs)

    async def _ask(self, request: Request) -> Reply:
        require_affordable(self._assignment, request)
        return await self._recorder.call(self._meter, request)

    async def _use_tools(self, reply: Reply, turn: int) -> None:
        is_late = is_near_limit(self._assignment, self._request(), self._limits.turns - turn)
        warning = LIMIT_WARNING if is_late else ""
        reply_hash = digest(reply.tool_calls)
        for index, call in enumerate(reply.tool_calls):
            place = f"{turn}.{index}"
            if reply.stop_reason == "max_tokens" and call is reply.tool_calls[-1]:
                result = "Not run: your reply was cut off at its length limit. Write less at a time."
            elif (reply_hash, place) in self._recorded:
                result = self._recorded[reply_hash, place]
                await self._tools.redo(call, place, result)
            else:
                result = await self._result(call, place, warning if call is reply.tool_calls[-1] else "")
            self._messages.append(Message(role="tool", content=result, tool_call_id=call.id))

    async def _result(self, call: ToolCall, place: str, warning: str) -> str:
        self._recorder.write(ToolUsed(id=place, name=call.name, arguments=call.arguments))
        result = await self._tools.use(call, place) + self._tools.commands.news() + warning
        self._recorder.write(ToolAnswered(id=place, result=result))
        return result

    def _reminder(self) -> str | None:
        """Drafts that are left in drafts/ are taken, so it is enough that their number is right."""
        names = {folder.name for folder in self._assignment.workspace.draft_folders()}
        found = len(names | self._tools.commands.handed_in)
        if found == self._wanted or self._reminders == MOST_REMINDERS:
            return None
        self._reminders += 1
        return f"You have written {found} drafts, and should hand in {self._wanted}. Please see to that."

    async def _restart_from_summary(self) -> None:
        """Replace a full conversation with the brief and a summary of the work so far."""
        room, summary = self._context_tokens, ""
        while room > 200 and not summary:
            prompt = render(template("recap"), record=_shortened(self._messages, self._brief, room))
            try:
                reply = await self._ask(Request(messages=(Message(role="user", content=prompt),)))
                summary = reply.text or "-"
            except Rejected:
                room //= 2
        resumed = f"{self._brief}\n## Your work so far\n\nYour files are as you left them.\n\n{summary}"
        self._messages = [Message(role="user", content=resumed)]
        self._context_tokens = 0


def _recorded_results(events: Sequence[Event]) -> dict[tuple[str, str], str]:
    """Return each tool result by the hash of its reply's calls, and its place.

    After an upgrade the requests differ and the replies are new, so the place alone could name another call.
    """
    results, reply_hash = {}, ""
    for event in events:
        if isinstance(event, Replied):
            reply_hash = digest(event.reply.tool_calls)
        elif isinstance(event, ToolAnswered):
            results[reply_hash, event.id] = event.result
    return results


def _shortened(messages: Sequence[Message], brief: str, characters: int) -> str:
    """The end of the conversation, with each tool result cut to its start."""
    lines = []
    for message in messages:
        text = message.content.removeprefix(brief)
        lines.append(f"{message.role}: {text[:800] if message.role == 'tool' else text}")
        lines += [f"call: {call.name} {str(call.arguments)[:400]}" for call in message.tool_calls]
    return "\n".join(lines)[-characters:]
