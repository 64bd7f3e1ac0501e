"""Starts a new sweep. `launch.py` holds what the user asks for, and `creating.py` checks and freezes it."""
