"""What a sandbox can see: its grants, the parts of this machine that every sandbox gets, and those that none gets."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from meta_harness.records.errors import InputError
from meta_harness.sandbox.base import Grants

Access = Literal["hide", "read", "write"]


class Layout:
    """The real paths at which access changes, outermost first. What lies under none of them is hidden."""

    def __init__(self, grants: Grants) -> None:
        # For one and the same path the later entry wins: working in /usr/bin must not hide the shell.
        wanted: dict[Path, Access] = dict.fromkeys(_real(grants.hide), "hide")
        wanted |= _implicit()
        wanted |= dict.fromkeys(_real(readable(grants)), "read")
        wanted |= dict.fromkeys((path.resolve(strict=True) for path in grants.write), "write")
        self.changes: dict[Path, Access] = {}
        for path in sorted(wanted, key=lambda path: path.parts):
            around = self.access(path)
            if around == "write" and wanted[path] == "hide":
                raise InputError(
                    f"{path} must stay hidden, but it lies in a folder that sandboxed code may write to. "
                    "Move it, or grant a narrower folder."
                )
            if around not in ("write", wanted[path]):
                self.changes[path] = wanted[path]

    def access(self, path: Path) -> Access:
        """Return the access that holds for a real path."""
        return next((self.changes[p] for p in (path, *path.parents) if p in self.changes), "hide")

    def paths(self, access: Access) -> tuple[str, ...]:
        return tuple(str(path) for path, given in self.changes.items() if given == access)


@cache
def _implicit() -> dict[Path, Access]:
    hidden: dict[Path, Access] = dict.fromkeys(_real(private_paths()), "hide")
    return hidden | dict.fromkeys(_real(runtime_paths()), "read")


def _real(paths: Iterable[Path]) -> list[Path]:
    return [path.resolve() for path in paths if os.path.exists(path)]


# Never /usr or /etc whole: projects live in /usr/src, and /etc holds passwords and registry tokens.
_SYSTEM = """
    /bin /sbin /lib /lib32 /lib64 /nix/store
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec
    /usr/local/bin /usr/local/lib /usr/local/lib64
    /usr/share/awk /usr/share/git-core /usr/share/perl /usr/share/perl5
    /usr/share/terminfo /usr/share/zoneinfo
    /etc/alternatives /etc/group /etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/passwd
    /sys/devices/system/cpu
"""
_MACOS = """
    /System/Library /System/Volumes/Preboot/Cryptexes /Library/Apple /private/var/db/dyld
    /private/var/select /usr/share/locale /opt/homebrew/Cellar /opt/homebrew/lib /opt/homebrew/opt
    /usr/local/Cellar /usr/local/opt
"""
_RESOLVER = "/etc/gai.conf /etc/host.conf /etc/hosts /etc/resolv.conf /etc/services"
_CERTIFICATES = """
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs
    /etc/pki/tls/cert.pem /etc/ca-certificates /usr/share/ca-certificates /usr/local/share/ca-certificates
"""
PROGRAMS = "/usr/local/bin:/usr/bin:/bin"
_PACKAGE = Path(__file__).resolve().parents[1]


@cache
def runtime_paths() -> tuple[Path, ...]:
    """Return what a shell, the usual commands and this Python with its packages need to read.

    They come from the installation's layout, not from `sys.path`, where an editable install puts a whole
    repository. A prefix is not granted whole either: people keep `.env` files and projects there.
    """
    paths = [*_SYSTEM.split(), *(_MACOS.split() if sys.platform == "darwin" else ())]
    paths += [sys.executable, sysconfig.get_path("stdlib"), *_site_folders()]
    paths += [os.path.join(sys.prefix, name) for name in ("bin", "pyvenv.cfg")]
    paths += [os.path.join(sys.base_prefix, name) for name in ("lib", "lib64", "Python", "Resources")]
    return tuple(Path(path) for path in paths if os.path.exists(path))


def readable(grants: Grants) -> tuple[Path, ...]:
    """Return the granted paths, and those needed to look up a name or check a certificate.

    HTTP clients load the certificates whatever the address, so the gateway comes with them too.
    """
    needed = _RESOLVER.split() if grants.network else []
    if grants.network or grants.gateway_socket:
        needed += [*_CERTIFICATES.split(), os.path.join(sys.base_prefix, "ssl")]
    return (*grants.read, *(Path(path) for path in needed if os.path.exists(path)))


@cache
def private_paths() -> tuple[Path, ...]:
    """Return what stays hidden even where it lies inside one of the runtime paths."""
    paths = [_PACKAGE, Path(os.path.expanduser("~"))]
    if (_PACKAGE.parent / "pyproject.toml").exists():
        paths.append(_PACKAGE.parent)
    # Any installed copy has the bundled tasks, with their labels.
    installations = site.getsitepackages([sys.prefix, sys.base_prefix]) + _site_folders()
    paths += [Path(folder, _PACKAGE.name) for folder in installations]
    # People add `export SOME_KEY=...` to these.
    paths += Path(sys.prefix, "bin").glob("*[aA]ctivate*")
    caches = ("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "XDG_CACHE_HOME")
    paths += [Path(os.environ[name]).expanduser() for name in caches if os.environ.get(name)]
    return tuple(paths)


def environment(grants: Grants) -> dict[str, str]:
    """Return a command's whole environment. Nothing in it is copied from the host's."""
    fixed = {
        "PATH": f"{os.path.dirname(sys.executable)}:{PROGRAMS}",
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        # There is no shared memory for its semaphores, which it would warn of at every import.
        "JOBLIB_MULTIPROCESSING": "0",
    }
    if folders := [os.path.abspath(path) for path in grants.write if path.is_dir()]:
        fixed |= {"HOME": folders[0], "TMPDIR": folders[0]}
    if _has_user_site():
        fixed["PYTHONUSERBASE"] = site.getuserbase()
    return {**fixed, **grants.env}


def _site_folders() -> list[str]:
    return site.getsitepackages() + ([site.getusersitepackages()] if _has_user_site() else [])


def _has_user_site() -> bool:
    return bool(site.ENABLE_USER_SITE) and os.path.isdir(site.getusersitepackages())
