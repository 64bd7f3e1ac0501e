"""Confines the calling process to a plan's paths, with Landlock or with Seatbelt."""

import os
import stat
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType

from . import kernel
from .plan import KeeperPlan

_WRITABLE_DEVICES = ("/dev/null", "/dev/zero", "/dev/full")
_READABLE = ("/dev/random", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat")
_READ_FILE, _REFER = 1 << 2, 1 << 13
_PATH_BENEATH = 1


def confine(plan: KeeperPlan) -> None:
    nono_py = _import_nono(plan.nono_path)
    read = [*plan.read, *filter(os.path.exists, _READABLE)]
    write = [*plan.write, *filter(os.path.exists, _WRITABLE_DEVICES)]
    allowed = nono_py.CapabilitySet()
    for paths, mode in ((read, nono_py.AccessMode.READ), (write, nono_py.AccessMode.READ_WRITE)):
        for path in paths:
            allow = allowed.allow_path if os.path.isdir(path) else allowed.allow_file
            allow(path, mode)
    if sys.platform == "linux":
        if plan.hide:
            _withhold_contents([*read, *write], plan.hide)
        nono_py.apply_landlock(allowed)
        kernel.drop_capabilities()
    else:
        if not plan.network:
            allowed.block_network()
        for rule in seatbelt_rules([*read, *write], plan.hide):
            allowed.platform_rule(rule)
        nono_py.apply(allowed)


def _import_nono(path: tuple[str, ...]) -> ModuleType:
    """Import only nono's native part if we can. The package imports pydantic, which triples a command's start."""
    sys.path += path
    package = PathFinder.find_spec("nono_py", path)
    folders = package.submodule_search_locations if package else None
    native = PathFinder.find_spec("nono_py._nono_py", folders) if folders else None
    if native is None or native.loader is None:
        return import_module("nono_py")
    module = module_from_spec(native)
    native.loader.exec_module(module)
    return module


def seatbelt_rules(granted: list[str], hidden: tuple[str, ...]) -> Iterator[str]:
    """Deny each hidden path, except for what is granted inside it."""
    for path in hidden:
        spared = "".join(f" (require-not {_subpath(g)})" for g in granted if g.startswith(f"{path}/"))
        yield f"(deny file-read-data (require-all {_subpath(path)}{spared}))"


def _subpath(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return f'(subpath "{escaped}")'


def _withhold_contents(granted: list[str], hidden: tuple[str, ...]) -> None:
    """Add a Landlock layer in which the files under hidden paths cannot be read.

    Landlock has no exceptions, so a folder with a hole in it is granted entry by entry. Python must still
    list site-packages to import from it, and nono cannot grant listing without reading: hence this layer.
    """
    # Every layer forbids moving a file to another folder unless it grants that too.
    rights = _READ_FILE | (_REFER if kernel.landlock_version() >= 2 else 0)
    ruleset = kernel.call("syscall", kernel.LANDLOCK_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    for root in granted:
        for path in _around(os.path.realpath(root), hidden):
            with suppress(FileNotFoundError):
                _allow(ruleset, path, rights)
    kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
    kernel.call("syscall", kernel.LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _around(path: str, hidden: tuple[str, ...]) -> Iterator[str]:
    """The fewest paths that cover everything under this one but the hidden ones."""
    inside = tuple(hole for hole in hidden if hole.startswith(os.path.join(path, "")))
    if not inside:
        yield path
        return
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.path not in inside and not entry.is_symlink():
                yield from _around(entry.path, inside)


def _allow(ruleset: int, path: str, rights: int) -> None:
    fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        rule = struct.pack("=Qi", rights if stat.S_ISDIR(os.fstat(fd).st_mode) else _READ_FILE, fd)
        kernel.call("syscall", kernel.LANDLOCK_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
    finally:
        os.close(fd)
