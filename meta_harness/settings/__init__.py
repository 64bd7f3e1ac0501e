"""Turns a user's `key=value` overrides into checked settings.

Every setting and its default is a field in `records/settings.py`. `overrides.py` parses the words, `groups.py`
looks up the chosen model, proposer, sandbox and executor with Hydra, and `composing.py` puts them together.
`reopening.py` does the same for a sweep that exists.
"""

__all__ = ["composing", "folders", "groups", "overrides", "reopening"]
