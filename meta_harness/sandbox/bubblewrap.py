"""Isolation by namespaces: the command sees a machine that holds only what was granted."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox import syscalls
from meta_harness.sandbox.base import Grants, Launcher, seen_at
from meta_harness.sandbox.keeper.plan import KeeperPlan
from meta_harness.sandbox.layout import Layout, environment, readable, runtime_paths
from meta_harness.sandbox.seccomp import Rule, assemble, call_names

_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
APPARMOR_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_NAMESPACE_DENIALS = ("RTM_NEWADDR", "RTM_NEWLINK", "uid map", "gid map", "new namespace")
_APPARMOR_REMEDY = (
    "AppArmor keeps it from making namespaces, as on a stock Ubuntu 24.04. To allow that, run "
    "`sudo apt install apparmor-profiles && "
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
)


class Bubblewrap(Launcher):
    name = "bubblewrap"
    shares_network = True
    """Whether `Grants.network` is this machine's network. If not, it is the sandbox's own loopback alone."""

    def problem(self) -> str | None:
        """The reason ends with its remedy, where that is known."""
        problem = super().problem()
        if problem is None or not any(denial in problem for denial in _NAMESPACE_DENIALS):
            return problem
        remedy = (
            _APPARMOR_REMEDY
            if _apparmor_restricts()
            else "It needs user namespaces, which containers often lack"
        )
        return f"{problem.rstrip('.')}. {remedy}"

    def plan(self, argv: Sequence[str], grants: Grants) -> KeeperPlan:
        program = shutil.which("bwrap")
        if program is None:
            raise MetaHarnessError(
                "the bwrap program is not installed (`apt install bubblewrap`, `dnf install bubblewrap`)"
            )
        layout = Layout(grants)
        options = list(_ISOLATION)
        if grants.network and self.shares_network:
            options.append("--share-net")
        options += self.file_system(layout, grants)
        for name, value in environment(grants).items():
            options += ["--setenv", name, value]
        # A filter would take away the privileges that a set-user-ID bwrap needs.
        may_filter = not os.stat(program).st_mode & stat.S_ISUID
        has_gateway = bool(grants.gateway_socket) and may_filter
        gateway = syscalls.gateway_socket(grants.network) if has_gateway else ()
        guard = syscalls.GUARDED if grants.guarded and may_filter else ()
        allowed: tuple[Rule, ...] = syscalls.NETWORK if grants.network else ()
        if grants.network and not self.shares_network:
            allowed += syscalls.LISTENING
        if has_gateway:
            allowed += syscalls.LEFT_TO_GATEWAY
        forbidden = syscalls.FORBIDDEN + (syscalls.UNGUARDABLE if guard else ())
        writable = layout.paths("write")
        mounts = [str(seen_at(Path(path), grants.moved)) for path in writable] if grants.moved else []
        return KeeperPlan(
            argv=(os.path.abspath(program), "--", *argv),
            env={},
            option_files=(
                ("--args", b"".join(os.fsencode(option) + b"\0" for option in options)),
                ("--seccomp", assemble(allowed + forbidden)),
            ),
            write=writable,
            mounts=tuple(mounts),
            # Root owns /dev/null and the other devices, which cannot be mounted read-only and still work.
            seccomp=assemble(gateway + syscalls.ATTRIBUTES + guard) if os.geteuid() == 0 else b"",
            optional_filter=assemble(gateway + guard) if gateway or guard else b"",
            network=grants.network,
            call_names=call_names(),
        )

    def file_system(self, layout: Layout, grants: Grants) -> Iterator[str]:
        links = runtime_links() | links_on_the_way([grants.cwd, *readable(grants), *grants.write])
        cwd = grants.cwd.resolve()
        more = ["--dir", str(cwd)] if layout.access(cwd) == "hide" else []
        yield from mount_options(layout, links, more, grants.moved)
        yield from ("--chdir", str(seen_at(cwd, grants.moved)))


def _apparmor_restricts() -> bool:
    try:
        return APPARMOR_RESTRICTION.read_text().strip() == "1"
    except OSError:
        return False


def mount_options(
    layout: Layout,
    links: Mapping[Path, str],
    more: Iterable[str],
    moved: Mapping[Path, Path],
    wanted: Callable[[Path], bool] = lambda path: True,
) -> Iterator[str]:
    """Yield the options that mount the `wanted` paths and links, then `more`, and make the rest read-only."""
    yield from ("--proc", "/proc", "--dev", "/dev")
    blank = ["/proc", "/dev", "/"]
    for path in filter(wanted, layout.changes):
        if (access := layout.changes[path]) != "hide":
            yield from ("--bind" if access == "write" else "--ro-bind", str(path), str(seen_at(path, moved)))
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
    return links_on_the_way(runtime_paths())


def links_on_the_way(paths: Iterable[Path]) -> dict[Path, str]:
    """Find every symbolic link on the way to these paths. Only real paths are mounted, so links are remade."""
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
