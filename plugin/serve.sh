#!/bin/sh
# Starts the MCP server. Assistants run a copy of this folder, often without the optimizer on their PATH.
# The link is made by scripts/install-plugin. It ignores XDG_STATE_HOME, which an assistant may not pass on.
for command in "$HOME/.local/state/meta-harness/command" "$(command -v meta-harness)"; do
  [ -x "$command" ] && exec "$command" mcp
done
echo "meta-harness is not installed, or has moved. Run scripts/install-plugin in its clone, and restart the assistant." >&2
exit 1
