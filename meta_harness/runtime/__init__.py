"""The code that runs inside the sandbox, in the same process as a harness, a scorer or a task's tools.

Start at `context.py`, which is the `ctx` that a harness gets. `worker.py` is the process's main loop, and
`messages.py` lists all that it can send to the host.

This package uses only the standard library of Python 3.10 and relative imports, because it is copied under
another name into the sandbox, where it may run in the user's own Python.
"""

__all__ = ["context", "corpus", "images", "messages", "worker"]
