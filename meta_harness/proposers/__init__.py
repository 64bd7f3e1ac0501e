"""Proposers write new harness folders, given a brief and a view of the archive.

`base.py` has the protocol. Each kind of proposer is one module, with an entry in `settings/conf/proposer/`.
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
