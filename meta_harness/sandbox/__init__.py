"""Runs a command so that it can touch only what it has been granted.

Start at `base.py`: a `Sandbox` takes a command and its `Grants`, and returns a `Process`. The back ends are
`bubblewrap.py`, `landlock.py` and `none.py`, and `auto.py` chooses among the first two. Each describes its
confinement as a plan, which `Launcher` hands to a small trusted process (`keeper/`) that starts the command.
"""

__all__ = [
    "base",
    "bubblewrap",
    "gateway_socket",
    "guarding",
    "installs",
    "interpreter",
    "layout",
    "mounted",
    "none",
    "usage",
]
