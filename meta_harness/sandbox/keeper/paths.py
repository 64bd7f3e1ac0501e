"""Finds the file that a sandboxed process means by a path, as the kernel will."""

import errno
import os
from typing import NamedTuple

from .procfs import AT_FDCWD, descriptor_link

OWN_ENTRIES = "/proc/self"
_MOST_LINKS = 40
_NOT_A_LINK = (errno.EINVAL, errno.ENOENT, errno.ENOTDIR)


class Resolved(NamedTuple):
    path: str
    """The path as the process sees it, with no link in it."""
    links: tuple[str, ...]
    """The links that were followed on the way."""


def is_under(path: str, folders: tuple[str, ...] | set[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def from_outside(caller: int, path: str) -> str:
    """The keeper's name for a resolved path. The process may have a root of its own."""
    if is_under(path, (OWN_ENTRIES,)):
        return f"/proc/{caller}{path.removeprefix(OWN_ENTRIES)}"
    return f"/proc/{caller}/root{path}"


def resolve(caller: int, path: str, start: int = AT_FDCWD, *, follow: bool = True) -> Resolved:
    """`start` is the descriptor at which a relative path begins. `follow` is about a link at the path's end."""
    if not path.startswith("/"):
        folder = os.readlink(descriptor_link(caller, start))
        path = f"{folder}/{path}"
    reached = ""
    links: list[str] = []
    ahead = _steps(path)
    while ahead:
        step = ahead.pop(0)
        if step == "..":
            reached = reached.rpartition("/")[0]
            continue
        here = f"{reached}/{step}".replace("/proc/thread-self", OWN_ENTRIES)
        # A process that opens one of its own descriptors again, as /dev/stdin does, gains nothing new.
        stops_here = not ahead and (not follow or reached == f"{OWN_ENTRIES}/fd")
        target = None if stops_here or here == OWN_ENTRIES else _link_target(caller, here)
        if target is None:
            reached = here
            continue
        links.append(here)
        if len(links) > _MOST_LINKS:
            raise OSError(errno.ELOOP, path)
        reached = "" if target.startswith("/") else reached
        ahead = _steps(target) + ahead
    return Resolved(reached or "/", tuple(links))


def _steps(path: str) -> list[str]:
    return [step for step in path.split("/") if step not in ("", ".")]


def _link_target(caller: int, path: str) -> str | None:
    try:
        return os.readlink(from_outside(caller, path))
    except OSError as error:
        if error.errno in _NOT_A_LINK:
            return None
        raise
