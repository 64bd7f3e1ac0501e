"""A Python environment of the user's own, and what a sandbox must be granted to run it."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from meta_harness.records.errors import InputError

OLDEST = (3, 10)
OPTIMIZER = "meta_harness"
# This runs with -I -S, under which no installed package gets to run.
VERSION_SCRIPT = "import json, sys; print(json.dumps([sys.version_info[:3], sys.base_prefix]))"
SHARES_PACKAGES = re.compile(r"^include-system-site-packages\s*=\s*true", re.M | re.I)


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: str
    sites: tuple[Path, ...]
    """Where its packages are, in the order in which they are found."""
    read: tuple[Path, ...]
    hide: tuple[Path, ...]

    def packages(self) -> dict[str, str]:
        """Return the version of each package, and of Python itself."""
        from importlib import metadata

        found = {"python": self.version}
        for package in metadata.distributions(path=list(map(str, self.sites))):
            name = re.sub(r"[-_.]+", "-", package.name or "").lower()
            if re.fullmatch(r"[a-z0-9][a-z0-9-]* \w[\w.+!-]*", f"{name} {package.version}"):
                found.setdefault(name, package.version)
        return dict(sorted(found.items()))


@cache
def interpreter_at(path: str) -> Interpreter:
    """`path` is absolute, and names an environment's folder or its Python. Links are kept: they make a venv."""
    executable = Path(path, "bin", "python") if os.path.isdir(path) else Path(path)
    version, base = _version_and_prefix(executable, path)
    settings = executable.parent.parent / "pyvenv.cfg"
    own = settings.parent if settings.is_file() else base
    shared = own == base or SHARES_PACKAGES.search(settings.read_text("utf-8", errors="replace"))
    prefixes = list(dict.fromkeys([own, base]))
    libraries = [prefix / name for prefix in prefixes for name in ("lib", "lib64")]
    pattern = f"python{version[0]}.{version[1]}*/site-packages"
    sites = [site for library in libraries for site in library.glob(pattern)]
    return Interpreter(
        executable=executable,
        version=".".join(map(str, version)),
        sites=tuple(site for site in sites if shared or site.is_relative_to(own)),
        # Never a prefix whole: people keep `.env` files and projects there.
        read=tuple(filter(os.path.exists, (executable, own / "bin", settings, base / "ssl", *libraries))),
        # An installed optimizer has the bundled tasks' labels, and people put keys in these scripts.
        hide=(*(site / OPTIMIZER for site in sites), *(own / "bin").glob("*[aA]ctivate*")),
    )


def _version_and_prefix(executable: Path, given: str) -> tuple[list[int], Path]:
    advice = "Give a virtual or conda environment's folder, or the `python` in its bin/."
    try:
        with executable.open("rb") as file:
            if file.read(2) == b"#!":
                raise InputError(f"python={given} is a script that starts a Python, not a Python. {advice}")
        result = subprocess.run(
            [executable, "-I", "-S", "-c", VERSION_SCRIPT], capture_output=True, env={}, timeout=60
        )
        version, base = json.loads(result.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise InputError(f"python={given} cannot be run as a Python. {advice}") from None
    if tuple(version) < OLDEST:
        raise InputError(f"python={given} is Python {version[0]}.{version[1]}. Harnesses need 3.10 or later.")
    return version, Path(base)
