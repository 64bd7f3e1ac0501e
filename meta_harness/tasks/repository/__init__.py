"""Makes a terminal task from a git repository's history.

`commits.py` finds the commits, `tooling.py` what their tests need, and `instructions.py` the starting harness.
`writing.py` gives the task's files. `api/repository_task.py` tries each commit in the sandbox and keeps the sound ones.
"""
