"""Runs untrusted code in sandboxed processes, on this machine or on a Ray cluster.

Start at `executor.py`: an `Executor` starts a `Worker`, which runs each `Job`. `local.py` does that on this
machine and `cluster/` on others, and `supervision.py` attends to one job. Most callers use a `Program`
(`program.py`), which prepares a worker once and then forks it for each item.
"""

__all__ = ["executor", "harness_folder", "local", "program", "quota"]
