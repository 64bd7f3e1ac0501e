"""Turns a candidate into something to ship: an installable package, or a git branch.

Start at `package.py` or `branch.py`. `runtime/` is the code that runs inside an exported package.
`sharing.py` makes a copy of a sweep without its data.
"""

__all__ = ["branch", "checks", "package", "runtime", "sharing"]
