"""OpenAI's Codex."""

import json
from collections.abc import Iterator

from meta_harness.gateway.server import VARIABLES
from meta_harness.proposers.assistants.base import Assistant
from meta_harness.proposers.assistants.run import Invocation
from meta_harness.proposers.assistants.sandboxing import AssistantSandbox
from meta_harness.proposers.assistants.transcript import Ending
from meta_harness.records.base import Json
from meta_harness.records.events import Event, Logged, ToolAnswered, ToolUsed

# Its own sandbox cannot start inside ours, which confines the whole program.
FLAGS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "danger-full-access")
SWITCHED_OFF = (
    *("apps", "goals", "image_generation", "plugins", "shell_snapshot", "sleep_tool"),
    *("unbounded_connection_retries", "view_image"),
)
CONFIG: Json = {
    "approval_policy": "never",
    "agents.enabled": False,
    "allow_login_shell": False,
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
    "project_doc_max_bytes": 0,
    "skills.bundled.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "web_search": "disabled",
    **{f"features.{name}": False for name in SWITCHED_OFF},
    "model_provider": "gateway",
}


class Codex(Assistant):
    title = "Codex"
    default_command = "codex"
    package = "@openai/codex"
    wire_format = "responses"

    async def invocation(self, sandbox: AssistantSandbox) -> Invocation:
        provider = {
            "name": "gateway",
            "base_url": VARIABLES["OPENAI_BASE_URL"],
            "env_key": "OPENAI_API_KEY",
            "wire_api": "responses",
            "request_max_retries": 0,  # The meter retries.
            "stream_max_retries": 0,
            "stream_idle_timeout_ms": round(self.settings.seconds * 1000),
        }
        config = {
            **CONFIG,
            "model": self.model.name,
            **({"model_reasoning_effort": self.model.effort} if self.model.effort else {}),
            "model_auto_compact_token_limit": self.settings.context_tokens,
            **{f"model_providers.gateway.{key}": value for key, value in provider.items()},
        }
        (sandbox.home / ".codex").mkdir(exist_ok=True)
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in config.items())
        (sandbox.home / ".codex/config.toml").write_text("".join(lines), "utf-8")
        return Invocation((*sandbox.install.argv, *FLAGS, "-"))

    def read(self, event: Json) -> Iterator[Event | Ending]:
        kind, item = event["type"], event.get("item", {})
        if item.get("type") == "command_execution":
            if kind == "item.started":
                yield ToolUsed(id=item["id"], name="shell", arguments={"command": item["command"]})
            elif kind == "item.completed":
                yield ToolAnswered(id=item["id"], result=item["aggregated_output"])
        # What was said is left out: the gateway has recorded it.
        elif item.get("type") not in ("agent_message", "reasoning") and not kind.endswith(".started"):
            yield Logged(name=kind, data={key: value for key, value in event.items() if key != "type"})
        if kind in ("turn.completed", "turn.failed"):
            yield Ending(str(event["error"]["message"] or kind) if kind == "turn.failed" else "")
