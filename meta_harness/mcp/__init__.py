"""`meta-harness mcp`: serves what a proposer may see of a sweep to a coding assistant.

`server.py` offers the tools in `reading.py` and, for `proposer=external`, those in `proposing.py`.
`sweeps.py` knows which sweep they act on.
"""

__all__ = ["server"]
