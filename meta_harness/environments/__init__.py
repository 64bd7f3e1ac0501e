"""What a harness can act on, and talk to, while it works on an item.

Start at `base.py` for the `Environment` type, and `registry.py` for its kinds: a task's own tools (`tools.py`),
a terminal (`terminal/`) and a simulated user (`simulated_user.py`). Every tool call goes through `episode.py`, which
records or replays it, and every message to a user through `conversation.py`.
"""

__all__ = [
    "base",
    "conversation",
    "episode",
    "registry",
    "rerun",
    "rewards",
    "scripts",
    "terminal",
    "tool_guest",
]
