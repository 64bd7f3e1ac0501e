"""What a harness can act on, through tools, while it works on an item.

Start at `base.py` for the `Environment` type, and `registry.py` for its kinds: a task's own tools (`tools.py`)
and a terminal (`terminal/`). Every tool call goes through `episode.py`, which records or replays it.
"""

__all__ = ["base", "episode", "registry", "rewards", "scripts", "terminal", "tool_guest"]
