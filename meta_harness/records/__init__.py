"""The frozen, typed records that packages share, with the errors that users see.

Start at `task`, `candidate` and `events`. Most records are stored in sweeps, so they may only gain fields that
have a default.
"""

__all__ = [
    "base",
    "calls",
    "candidate",
    "errors",
    "events",
    "file_names",
    "interaction",
    "iteration",
    "manifest",
    "plain",
    "progress",
    "repository",
    "resource",
    "result",
    "settings",
    "stage",
    "task",
]
