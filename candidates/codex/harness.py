"""Codex does the job in the item's folder, with the AGENTS.md and the skills in instructions/."""

from blocks.assistants import run_assistant

CONFIG = """
approval_policy = "never"
allow_login_shell = false
check_for_update_on_startup = false
web_search = "disabled"
model_provider = "gateway"
agents.enabled = false
analytics.enabled = false
skills.bundled.enabled = false
tools.experimental_request_user_input.enabled = false

[features]
apps = false
goals = false
image_generation = false
plugins = false
shell_snapshot = false
sleep_tool = false
unbounded_connection_retries = false
view_image = false

# The optimizer retries, and a call may wait long for its turn under a rate limit.
[model_providers.gateway]
name = "gateway"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
stream_idle_timeout_ms = 86400000
"""
# Its own sandbox cannot start inside the item's. It reports its progress on standard error.
COMMAND = f"""
mkdir -p ~/.codex
cat > ~/.codex/config.toml <<END
{CONFIG}
END
codex exec --model "$META_HARNESS_MODEL" --ephemeral --skip-git-repo-check --sandbox danger-full-access - \\
    2> ~/progress || {{ tail -n 5 ~/progress; exit 1; }}
"""


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        return run_assistant(self.ctx, problem, COMMAND, assistant="codex", env={})
