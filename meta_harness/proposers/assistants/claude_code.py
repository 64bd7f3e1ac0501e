"""Claude Code, the proposer of the paper."""

from collections.abc import Iterator

from meta_harness.proposers.assistants.base import Assistant
from meta_harness.proposers.assistants.run import Invocation
from meta_harness.proposers.assistants.sandboxing import AssistantSandbox
from meta_harness.proposers.assistants.transcript import Ending
from meta_harness.records.base import Json
from meta_harness.records.events import Event, Logged, ToolAnswered, ToolUsed

TOOLS = "Bash,Read,Edit,Write,Glob,Grep"
FLAGS = (
    *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--safe-mode", "--setting-sources", "", "--strict-mcp-config"),
    # It refuses to bypass permissions as root, so the tools are allowed by name.
    *("--permission-mode", "dontAsk", "--tools", TOOLS, "--allowedTools", TOOLS),
)
SWITCHES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
    "CLAUDE_CODE_MAX_RETRIES": "0",  # The meter retries.
    "SHLVL": "2",  # Or else each bash that it starts complains that it cannot read /etc/bash.bashrc.
}
TIMEOUT_VARIABLES = ("API_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS")
OTHER_MODELS = tuple(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("HAIKU", "SONNET", "OPUS"))
SCREEN_ONLY_EVENTS = ("ui_invalidate", "thinking_tokens")
LOGGED_FIELDS = {
    "init": ("model", "tools", "permissionMode"),
    "result": ("subtype", "is_error", "result", "errors", "num_turns", "permission_denials"),
}


class ClaudeCode(Assistant):
    title = "Claude Code"
    default_command = "claude"
    package = "@anthropic-ai/claude-code"
    wire_format = "messages"

    async def invocation(self, sandbox: AssistantSandbox) -> Invocation:
        env = {
            **SWITCHES,
            **dict.fromkeys(OTHER_MODELS, self.model.name),
            **dict.fromkeys(TIMEOUT_VARIABLES, str(round(self.settings.seconds * 1000))),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(self.model.max_tokens),
            "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(self.settings.context_tokens),
            "CLAUDE_CODE_TMPDIR": str(sandbox.home),
        }
        effort = ("--effort", self.model.effort) if self.model.effort else ()
        # It marks the end of its system prompt for the cache, so later iterations read all of that from there.
        instructions = ("--append-system-prompt-file", str(sandbox.instructions))
        argv = (*sandbox.install.argv, *FLAGS, *effort, *instructions, "--model", self.model.name)
        return Invocation(argv, env, has_instructions=True)

    def read(self, event: Json) -> Iterator[Event | Ending]:
        kind = event["type"]
        if kind in ("assistant", "user"):
            yield from _tool_events(event["message"]["content"])
            return
        name = event["subtype"] if kind == "system" else kind
        if name not in SCREEN_ONLY_EVENTS:
            yield Logged(
                name=name, data={key: event[key] for key in LOGGED_FIELDS.get(name, event) if key in event}
            )
        if kind == "result":
            # A failed call ends with the subtype `success` too.
            failed = event.get("is_error") or event.get("subtype") != "success"
            why = event.get("result") or event.get("errors") or event.get("subtype")
            yield Ending(str(why) if failed else "")


def _tool_events(content: str | list[Json]) -> Iterator[Event]:
    """What was said is left out: the gateway has recorded it."""
    for block in [] if isinstance(content, str) else content:
        if block["type"] == "tool_use":
            yield ToolUsed(id=block["id"], name=block["name"], arguments=block["input"])
        elif block["type"] == "tool_result":
            result = block.get("content") or ""
            text = result if isinstance(result, str) else "\n".join(part.get("text", "") for part in result)
            yield ToolAnswered(id=block["tool_use_id"], result=text)
