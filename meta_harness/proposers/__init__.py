"""Proposers write new harness folders, given a brief and a view of the archive.

Start at `base.py`, which has the protocol. `agent.py` is the default proposer, `knobs.py` needs no model, and
`brief.py` writes what a proposer is told. Each kind has an entry in `settings/conf/proposer/`.
`assistants/` runs other people's programs, such as Claude Code and Codex, as proposers.
"""

__all__ = [
    "assistants",
    "base",
    "brief",
    "digest",
    "external",
    "focus",
    "inspecting",
    "options",
    "tries",
    "workspace",
]
