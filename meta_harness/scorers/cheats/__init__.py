"""Tries the known ways to earn a reward without solving anything, before a sweep can find them.

Start at `check.py`. `known.py` has the cheats, and `command.py` and `terminal.py` fit them to the two scorers.
"""
