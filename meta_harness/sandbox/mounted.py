"""A sandbox laid out like a small container: the system's programs, and folders at fixed paths."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.bubblewrap import Bubblewrap, links_on_the_way, mount_options, runtime_links
from meta_harness.sandbox.keeper.plan import KeeperPlan
from meta_harness.sandbox.layout import Layout, private_paths

_SYSTEM = ("bin", "dev", "etc", "lib", "lib32", "lib64", "nix", "proc", "sbin", "sys", "usr")


@dataclass(frozen=True)
class ReadOnly:
    """What else such a sandbox can read. The keys are paths as it sees them."""

    binds: Mapping[Path, Path] = field(default_factory=dict)
    """The host's file or folder for each."""
    links: Mapping[Path, str] = field(default_factory=dict)
    hide: tuple[Path, ...] = ()
    programs: tuple[Path, ...] = ()
    """Folders that go first on its PATH."""

    @classmethod
    def in_place(
        cls, paths: Sequence[Path], hide: Sequence[Path] = (), programs: Sequence[Path] = ()
    ) -> "ReadOnly":
        """Show files of the host where it has them, as an installed program needs."""
        binds = {path: path for path in _outermost([path.resolve() for path in paths])}
        return cls(binds, links_on_the_way(paths), tuple(hide), tuple(programs))

    def __or__(self, other: "ReadOnly") -> "ReadOnly":
        return ReadOnly(
            {**self.binds, **other.binds},
            {**self.links, **other.links},
            self.hide + other.hide,
            self.programs + other.programs,
        )


NOTHING = ReadOnly()


class MountedBubblewrap(Bubblewrap):
    """`mounts` maps top-level names, such as `app`, to the host's folders that appear there, writable.

    Of the grants, `read` and `write` do not apply, and the command starts in /. A Python that lies outside
    the system's folders is left out: it may be under /app or /tmp itself, and its path would show in the output.
    """

    shares_network = False

    def __init__(self, mounts: Mapping[str, Path], read_only: ReadOnly = NOTHING) -> None:
        self._mounts = mounts
        self._read_only = read_only

    def mount_points(self) -> dict[Path, Path]:
        """Return the entries of the writable folders on which something is mounted, with the host's path of each.

        The caller has to see to it that an earlier command has not left a link there.
        """
        places = (*self._read_only.binds, *self._read_only.links)
        tops = {
            place.parts[1:3] for place in places if len(place.parts) > 2 and place.parts[1] in self._mounts
        }
        return {Path("/", folder, entry): self._mounts[folder] / entry for folder, entry in sorted(tops)}

    def plan(self, argv: Sequence[str], grants: Grants) -> KeeperPlan:
        plan = super().plan(argv, replace(grants, read=(), write=()))
        return plan._replace(mounts=tuple(f"/{name}" for name in self._mounts))

    def file_system(self, layout: Layout, grants: Grants) -> Iterator[str]:
        more = []
        for name, folder in self._mounts.items():
            more += ["--bind", str(folder), f"/{name}"]
        more += self._read_only_options(layout, grants)
        yield from mount_options(layout, runtime_links(), more, moved={}, wanted=_in_system)
        yield from ("--hostname", "sandbox", "--chdir", "/")

    def _read_only_options(self, layout: Layout, grants: Grants) -> Iterator[str]:
        binds, links = self._read_only.binds, self._read_only.links
        if not binds and not links:
            return
        # The way to a deeper mount is made in a folder of its own, which no command can have prepared.
        blank = [place for place in self.mount_points() if place not in binds and place not in links]
        for place in blank:
            yield from ("--tmpfs", str(place))
        for place in sorted(binds):
            yield from ("--ro-bind", str(binds[place]), str(place))
        for link, target in links.items():
            is_there = _in_system(link) and (link in runtime_links() or layout.access(link) != "hide")
            if not is_there and not binds.keys() & {link, *link.parents}:
                yield from ("--symlink", target, str(link))
        for path in self._hidden_in_binds(grants):
            if path.is_dir():
                yield from ("--tmpfs", str(path))
                blank.append(path)
            else:
                yield from ("--ro-bind", "/dev/null", str(path))
        for place in blank:
            yield from ("--remount-ro", str(place))

    def _hidden_in_binds(self, grants: Grants) -> list[Path]:
        """Return the paths to cover up, which must stay hidden but lie in a folder that is shown in place."""
        in_place = {place for place, source in self._read_only.binds.items() if place == source}
        hidden = {path.resolve() for path in (*self._read_only.hide, *grants.hide, *private_paths())}
        exposed = [path for path in hidden if path.exists() and in_place.intersection(path.parents)]
        # A mount that another has covered cannot be made read-only, and bubblewrap would not start.
        return _outermost(exposed)


def _outermost(paths: Sequence[Path]) -> list[Path]:
    return [path for path in paths if set(path.parents).isdisjoint(paths)]


def _in_system(path: Path) -> bool:
    return len(path.parts) > 1 and path.parts[1] in _SYSTEM
