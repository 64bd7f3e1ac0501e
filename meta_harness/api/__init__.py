"""The public Python functions, and the one place where the other packages are wired together.

`running.py` has `optimize`, `evaluate`, `resume` and `rescore`. A new sweep is checked and written by
`launching/`, opened by `wiring.py`, and run by `operations.py`. The command line and the MCP server use the
same modules. `python_task.py` and `python_code.py` turn a notebook's objects into the files that those take.
"""

__all__ = [
    "blocking",
    "checking",
    "describing",
    "exporting",
    "grid",
    "launching",
    "operations",
    "python_task",
    "repository_task",
    "reproduction",
    "rescoring",
    "running",
    "sharing",
    "sweep",
    "this_machine",
    "transfer",
    "wiring",
    "workspace_commands",
]
