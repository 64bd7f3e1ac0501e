"""Isolation by namespaces: the command sees a machine that holds only what was granted."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox import syscalls
from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.host import environment, readable, runtime_paths
from meta_harness.sandbox.keeper.plan import Plan
from meta_harness.sandbox.launch import Launcher
from meta_harness.sandbox.layout import Layout
from meta_harness.sandbox.seccomp import assemble, call_names

_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


class Bubblewrap(Launcher):
    name = "bubblewrap"

    def plan(self, argv: Sequence[str], grants: Grants) -> Plan:
        program = shutil.which("bwrap")
        if program is None:
            raise MetaHarnessError("the bwrap program is not installed")
        layout = Layout(grants)
        options = [*_ISOLATION, *["--share-net"] * grants.network, *self.file_system(layout, grants)]
        for name, value in environment(grants).items():
            options += ["--setenv", name, value]
        # A filter would take away the privileges that a set-user-ID bwrap needs.
        may_filter = not os.stat(program).st_mode & stat.S_ISUID
        has_door = bool(grants.gateway_socket) and may_filter
        gateway_socket = syscalls.gateway_socket(grants.network) * has_door
        guard = syscalls.GUARDED if grants.guarded and may_filter else ()
        allowed = syscalls.NETWORK * grants.network + syscalls.LEFT_TO_DOOR * has_door
        forbidden = syscalls.FORBIDDEN + (syscalls.UNGUARDABLE if guard else ())
        return Plan(
            argv=(os.path.abspath(program), "--", *argv),
            env={},
            option_files=(
                ("--args", b"".join(os.fsencode(option) + b"\0" for option in options)),
                ("--seccomp", assemble(allowed + forbidden)),
            ),
            write=layout.paths("write"),
            # Root owns /dev/null and its kin, which cannot be mounted read-only and still work.
            seccomp=assemble(gateway_socket + syscalls.ATTRIBUTES + guard) if os.geteuid() == 0 else b"",
            door_filter=assemble(gateway_socket + guard) if gateway_socket or guard else b"",
            network=grants.network,
            call_names=call_names(),
        )

    def file_system(self, layout: Layout, grants: Grants) -> Iterator[str]:
        links = runtime_links() | _links([grants.cwd, *readable(grants), *grants.write])
        cwd = grants.cwd.resolve()
        more = ["--dir", str(cwd)] if layout.access(cwd) == "hide" else []
        yield from mount_options(layout, links, more)
        yield from ("--chdir", str(cwd))


def mount_options(
    layout: Layout,
    links: Mapping[Path, str],
    more: Iterable[str],
    wanted: Callable[[Path], bool] = lambda path: True,
) -> Iterator[str]:
    """The `wanted` paths and links, then `more` options, and then all that is blank is made read-only."""
    yield from ("--proc", "/proc", "--dev", "/dev")
    blank = ["/proc", "/dev", "/"]
    for path in filter(wanted, layout.changes):
        if (access := layout.changes[path]) != "hide":
            yield from ("--bind" if access == "write" else "--ro-bind", str(path), str(path))
        elif path.is_dir():
            yield from ("--tmpfs", str(path))
            blank.append(str(path))
        else:
            yield from ("--ro-bind", os.devnull, str(path))
    for link in filter(wanted, links):
        if layout.access(link) == "hide":
            yield from ("--symlink", links[link], str(link))
    yield from more
    # Last, as the mount points above have to be made in these first.
    for folder in blank:
        yield from ("--remount-ro", folder)


@cache
def runtime_links() -> dict[Path, str]:
    return _links(runtime_paths())


def _links(paths: Iterable[Path]) -> dict[Path, str]:
    """Every symbolic link on the way to these paths. Only real paths are mounted, so these are remade."""
    found: dict[Path, str] = {}
    pending = [path.absolute() for path in paths]
    while pending:
        path = pending.pop()
        for step in filter(os.path.islink, (path, *path.parents)):
            link = step.parent.resolve() / step.name
            if link not in found:
                found[link] = os.readlink(link)
                pending.append(link.parent / found[link])
    return found
