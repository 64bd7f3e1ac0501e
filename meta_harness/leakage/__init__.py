"""Finds rows of a task's data, and keys, in files that a harness or a proposer can read.

Start at `scan.py`, which decides whether a harness has memorised answers or holds hidden rows. It reads the
files with `documents.py`, looks them up in `row_index.py`, and weighs the matches.
"""

__all__ = ["keys", "scan", "unpacking"]
