"""run_assistant(ctx, ...): runs Claude Code or Codex in a terminal item's folder, with the harness's instructions."""

from collections.abc import Mapping
from typing import Any

# The item's own instructions and settings are removed, and those in the harness's instructions/ take their place.
# An item that was made from a commit gets them in its one commit, so that its work tree starts clean.
_PUT_INSTRUCTIONS_IN_PLACE = r"""
set -e
find . \( -name .git -o -name node_modules \) -prune -o \( \
    -name CLAUDE.md -o -name CLAUDE.local.md -o -name AGENTS.md -o -name AGENTS.override.md \
    -o -name .claude -o -name .agents -o -name .codex -o -name .mcp.json \) -prune -exec rm -rf {} +
if [ -d /harness/instructions ]; then cp -RP --remove-destination /harness/instructions/. .; fi
if [ "$(git log -1 --format=%ae 2>/dev/null)" = item@meta-harness.invalid ]; then
    git add --all
    GIT_COMMITTER_DATE=$(git log -1 --format=%cI) git -c user.name=meta-harness \
        -c user.email=item@meta-harness.invalid commit --quiet --amend --no-edit --allow-empty
fi
"""


def run_assistant(ctx: Any, problem: str, command: str, *, assistant: str, env: Mapping[str, str]) -> str:
    """Give `command` the job on its standard input, and return what it prints. The item fails if it does."""
    placed = ctx.run(_PUT_INSTRUCTIONS_IN_PLACE)
    if placed.status:
        raise RuntimeError(f"the instructions could not be put in place: {placed.output[-500:]}")
    ctx.log(
        "assistant",
        version=ctx.run(f"{assistant} --version 2>/dev/null", env=env, assistant=assistant).output.strip(),
    )
    result = ctx.run(command, input=f"{ctx.task.description}\n\n{problem}", env=env, assistant=assistant)
    if result.status:
        raise RuntimeError(
            f"{assistant} ended with status {result.status}: {' '.join(result.output.split())[-500:]}"
        )
    return str(result.output)
