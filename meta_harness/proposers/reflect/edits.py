"""Turns a model's reply into a proposal: a name, a hypothesis, and edits to the parent's files."""

import posixpath
import re
from pathlib import PurePosixPath

from meta_harness.archive.modes import modes_in
from meta_harness.archive.proposals import NEVER
from meta_harness.records.base import Files
from meta_harness.records.candidate import Proposal
from meta_harness.records.file_names import MODES

LONGEST_HYPOTHESIS, LONGEST_QUOTE = 2000, 80
PARTS = re.compile(
    r"""
    ^[\ \t*_\#]*file[*_]*:[\ \t*_`]*(?P<file>[^\s*`]+)[^\n]*$
    | ^(?:`{3,}\w*[\ \t]*\n)?<{5,9}[\ ]?SEARCH[\ \t]*\n
      (?P<old>.*?)^={5,9}[\ \t]*\n(?P<new>.*?)^>{5,9}[\ ]?REPLACE[\ \t]*
      (?:\n`{3,}[\ \t]*$)?
    | ^(?P<fence>`{3,})\w*[\ \t]*\n(?P<whole>.*?)^(?P=fence)[\ \t]*$
    """,
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE,
)
"""A line that names a file, a block that replaces some text, or a fenced block."""
THINKING = re.compile(r"\A(\s*<think>.*?</think>|.*?^</think>$)", re.MULTILINE | re.DOTALL)
"""Only at the start of a reply, since a harness's code may well mention these tags."""
NAME = re.compile(r"^[ \t*_#]*name[*_]*:[ \t*_`]*([\w -]+).*$", re.IGNORECASE | re.MULTILINE)
HYPOTHESIS = re.compile(r"^[ \t*_#]*hypothesis[*_]*:[*_]*", re.IGNORECASE | re.MULTILINE)


class UnusableEdit(Exception):
    """The reply's edits cannot be applied. The message says why."""


def proposal_from(reply: str, parent: str, files: Files) -> Proposal:
    """A reply that cannot be applied gives a proposal with a `problem`, so that later proposers learn of it."""
    reply = THINKING.sub("", reply.replace("\r\n", "\n"))
    first_edit = PARTS.search(reply)
    opening = reply[: first_edit.start()] if first_edit else reply
    named = NAME.search(opening)
    name = "-".join(named[1].lower().split()) if named else ""
    hypothesis = HYPOTHESIS.sub("", NAME.sub("", opening)).strip()[:LONGEST_HYPOTHESIS]
    try:
        edited, problem = _edited(files, reply), ""
    except UnusableEdit as error:
        edited, problem = {}, str(error)
    return Proposal(name or "edit", edited, hypothesis, (parent,), problem)


def _edited(files: Files, reply: str) -> Files:
    edited, path, is_named = dict(files), "harness.py", False
    for part in PARTS.finditer(reply):
        if part["file"]:
            path = _checked_path(part["file"], edited)
        elif part["old"] is not None:
            edited[path] = _replaced(path, edited.get(path, b""), part["old"], part["new"])
        elif is_named or re.search(r"^class Harness\b", part["whole"], re.MULTILINE):
            # Any other fenced block is only an example in the model's reasoning.
            edited[path if is_named else "harness.py"] = part["whole"].encode(errors="replace")
        is_named = bool(part["file"])
    if edited == files:
        raise UnusableEdit("the reply changed no file: it needs a SEARCH and REPLACE block, or a whole file")
    return edited


def _checked_path(name: str, files: Files) -> str:
    path = PurePosixPath(name)
    is_plain = path.parts and name.isprintable() and len(name.encode()) < 200
    if (
        not is_plain
        or path.is_absolute()
        or ".." in path.parts
        or NEVER.match_file(path)
        or str(path) == MODES
    ):
        raise UnusableEdit(f"{name[:LONGEST_QUOTE]!r} cannot be a file of a harness")
    for link, target in modes_in(files).items():
        if isinstance(target, str) and path.is_relative_to(link):
            path = PurePosixPath(
                posixpath.normpath(PurePosixPath(link).parent / target / path.relative_to(link))
            )
    for other in map(PurePosixPath, files):
        if other in path.parents or path in other.parents:
            raise UnusableEdit(f"{path} cannot be a file, because the harness has {other}")
    return path.as_posix()


def _replaced(path: str, content: bytes, old: str, new: str) -> bytes:
    """An empty `old` adds to the end of the file."""
    text = content.decode(errors="surrogateescape").replace("\r\n", "\n")
    if text and not text.endswith("\n"):
        text += "\n"
    if old.strip() and old not in text:
        old, new = old.removesuffix("\n"), new.removesuffix("\n")  # It may end in the middle of a line.
    if not old.strip():
        text += new
    elif (count := text.count(old)) == 1:
        text = text.replace(old, new)
    else:
        quote = old.strip().partition("\n")[0][:LONGEST_QUOTE]
        raise UnusableEdit(
            f"the SEARCH text that begins {quote!r} occurs {count} times in {path}, and not once"
        )
    return text.encode(errors="surrogateescape")
