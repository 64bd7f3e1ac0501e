"""Claude Code does the job in the item's folder, with the CLAUDE.md and the skills in instructions/."""

from blocks.assistants import run_assistant

TOOLS = "Bash,Read,Edit,Write,Glob,Grep,Skill,Agent"
# It refuses to bypass permissions as root, so the tools are allowed by name. The session's id is in paths that
# the model sees, so it is the same in every run.
COMMAND = f"""
export ANTHROPIC_DEFAULT_{{HAIKU,SONNET,OPUS}}_MODEL="$META_HARNESS_MODEL"
claude --print --model "$META_HARNESS_MODEL" --session-id 00000000-0000-4000-8000-000000000000 \\
    --no-session-persistence --setting-sources project --strict-mcp-config \\
    --permission-mode dontAsk --tools {TOOLS} --allowedTools {TOOLS}
"""
ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "32000",
    # The optimizer retries, and a call may wait long for its turn under a rate limit.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "API_TIMEOUT_MS": "86400000",
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS": "86400000",
}


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        return run_assistant(self.ctx, problem, COMMAND, assistant="claude", env=ENVIRONMENT)
