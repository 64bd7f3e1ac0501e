"""Finds rows of a task's data, and keys, in files that a harness or a proposer can read.

Start at `scan.py`, which decides whether a harness has memorised answers or holds hidden rows. It reads the
files with `documents.py`, looks them up in `row_index.py`, and weighs the matches. `quotes.py` removes
quotes from text that is to be published.
"""

__all__ = ["keys", "quotes", "scan", "unpacking"]
