"""The user's own Python environment. Its path stays on this machine, and the sweep records its packages."""

import os

from meta_harness.api.this_machine import state
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import Manifest
from meta_harness.sandbox.interpreter import interpreter_at
from meta_harness.settings.overrides import Overrides


def named(manifest: Manifest, overrides: Overrides) -> str | None:
    """The Python that the user names now, or else the one that this machine last used for the sweep."""
    python = overrides.get("python") or state.state_of(manifest).folders.get("python")
    return os.path.abspath(os.path.expanduser(python)) if python else None


def packages_in(python: str | None) -> dict[str, str]:
    return interpreter_at(python).packages() if python else {}


def changes(manifest: Manifest, python: str | None) -> list[str]:
    """How the environment differs from the one that the sweep began with. Further packages do not count."""
    if manifest.environment and not python:
        raise InputError(
            "This sweep's harnesses ran in a Python environment of their own. Name one with python=PATH; "
            "`environment` in sweep.json lists its packages."
        )
    now = packages_in(python)
    return [
        f"{name} was {was} and is {now.get(name, 'missing')}"
        for name, was in manifest.environment.items()
        if _release(name, was) != _release(name, now.get(name, ""))
    ]


def _release(name: str, version: str) -> str:
    """The part of a version that has to match. Installers and Python's patch number may differ."""
    if name in ("pip", "setuptools", "wheel"):
        return ""
    return version.rpartition(".")[0] if name == "python" else version


def require_unchanged(manifest: Manifest, python: str | None) -> None:
    if python and not manifest.environment:
        raise InputError("This sweep began without `python`, and its scores depend on that. Start a new one.")
    if changed := changes(manifest, python):
        raise InputError(
            f"The harnesses' Python environment has changed, and the scores depend on it: {'; '.join(changed[:5])}. "
            "Restore it, name another with python=PATH, or start a new sweep."
        )
