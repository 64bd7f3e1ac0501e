"""Changes a file's mode, owner or times on the command's behalf, if the file is in a writable folder.

The keeper opens the file, checks what it opened, and changes that. Letting the original call run after a
check would not do: another thread could swap the path in between.
"""

import errno
import os
import re

from . import kernel
from .plan import KeeperPlan
from .procfs import AT_FDCWD, descriptor_link, memory, text_at

_AT_SYMLINK_NOFOLLOW = 0x100
_PERMISSIONS = 0o1777  # Never set-user-ID: the file outlives the sandbox.

CALLS = {
    "chmod": ("path", "mode"),
    "fchmod": ("fd", "mode"),
    "fchmodat": ("fd", "path", "mode"),
    "chown": ("path", "user", "group"),
    "lchown": ("path", "user", "group"),
    "fchown": ("fd", "user", "group"),
    "fchownat": ("fd", "path", "user", "group", "flags"),
    "utimensat": ("fd", "path", "times", "flags"),
}


def change(name: str, caller: int, arguments: list[int], plan: KeeperPlan) -> None:
    given = dict(zip(CALLS[name], arguments, strict=False))
    follow = name != "lchown" and not given.get("flags", 0) & _AT_SYMLINK_NOFOLLOW
    root = f"/proc/{caller}/root" if plan.mounts else ""
    fd = os.open(_path(caller, given, root), os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    try:
        opened = f"/proc/self/fd/{fd}"
        real = os.readlink(opened)
        if plan.mounts:
            is_writable = _mount_point(caller, fd) in plan.mounts
        else:
            is_writable = any(f"{real}/".startswith(f"{folder}/") for folder in plan.write)
        if not is_writable:
            raise OSError(errno.EPERM, real)
        if "mode" in given:
            os.chmod(opened, given["mode"] & _PERMISSIONS)
        elif "user" in given:
            kernel.call("chown", opened.encode(), given["user"], given["group"])
        else:
            times = memory(caller, given["times"], 32).ljust(32, b"\xff") if given["times"] else None
            kernel.call("utimensat", AT_FDCWD, opened.encode(), times, 0)
    finally:
        os.close(fd)


def _mount_point(caller: int, fd: int) -> str | None:
    """Return where the caller has mounted the file's folder. A path would not do, as the host has a /tmp too."""
    with open(f"/proc/self/fdinfo/{fd}") as facts:
        number = next(line.split()[1] for line in facts if line.startswith("mnt_id:"))
    with open(f"/proc/{caller}/mountinfo", errors="replace") as mounts:
        return next((fields[4] for fields in map(str.split, mounts) if fields[0] == number), None)


def _path(caller: int, given: dict[str, int], root: str) -> str:
    """The file that the caller means, as the keeper can name it."""
    start = descriptor_link(caller, given.get("fd", AT_FDCWD))
    text = text_at(caller, given["path"]) if given.get("path") else ""
    if not text and start == descriptor_link(caller, AT_FDCWD):
        raise OSError(errno.ENOENT, "")
    # The C library names an open file through /proc/self, which here would be the keeper.
    path = re.sub(r"^/proc/self/", f"/proc/{caller}/", text)
    if path.startswith("/") and not path.startswith("/proc/"):
        return root + path
    return os.path.join(start, path) if path else start
