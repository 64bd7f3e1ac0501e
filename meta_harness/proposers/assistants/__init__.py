"""Proposers that are somebody else's program: Claude Code, Codex, or any command.

Start at `base.py`, which has what they share. `run.py` sees one run of a program through.
"""
