"""What has to be the same on every node. A missing package would otherwise be scored as the harness's fault."""

import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from meta_harness.records.base import digest_files
from meta_harness.sandbox.interpreter import interpreter_at

PACKAGE = Path(__file__).parents[2]
RUN_ON_NODES = ("workers", "gateway", "runtime", "records", "sandbox")
INSTALLERS = ("pip", "uv", "wheel")


def installed(python: str | None) -> dict[str, str]:
    """Return the version of everything that must match. `python` is the user's own for harnesses, if any."""
    sources = (path for part in RUN_ON_NODES for path in (PACKAGE / part).rglob("*.py"))
    code = digest_files({path.relative_to(PACKAGE).as_posix(): path.read_bytes() for path in sources})
    versions = {"Python": platform.python_version(), "the optimizer's source": code[:12]}
    for package in metadata.distributions():
        name = canonicalize_name(package.name or "")
        if name and name not in INSTALLERS:
            versions.setdefault(name, package.version)
    own = interpreter_at(python).packages() if python else {}
    return versions | {f"{name} in {python}": own[name] for name in own if name not in INSTALLERS}


def difference(host: Mapping[str, str], node: Mapping[str, str]) -> str | None:
    """Describe how a node's installation differs from the host's, or return None if it does not."""
    names = [name for name in {**host, **node} if host.get(name) != node.get(name)]
    if not names:
        return None
    shown = (f"{n} is {node.get(n, 'missing')} there and {host.get(n, 'missing')} here" for n in names[:3])
    more = f"; {len(names) - 3} more differ" if len(names) > 3 else ""
    return f"{'; '.join(shown)}{more}. Install the same packages on every node."
