"""Tells installed libraries, which frozen code imports, from the user's own modules, which are frozen with it."""

import site
import sys
import sysconfig
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

OPTIMIZER = "meta_harness"
BLOCKS = f"{OPTIMIZER}.blocks"


@cache
def _library_folders() -> list[Path]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    return [Path(f).resolve() for f in (*standard, *site.getsitepackages(), site.getusersitepackages())]


def is_library(name: str) -> bool:
    """Whether a sandbox can import this loaded module. It sees neither the user's folder nor the optimizer."""
    package = name.partition(".")[0]
    if package in ("__main__", OPTIMIZER):
        return f"{name}.".startswith(f"{BLOCKS}.")
    spec = getattr(sys.modules.get(package), "__spec__", None)
    return spec is not None and is_installed(spec)


def is_installed(spec: ModuleSpec) -> bool:
    if spec.origin in ("built-in", "frozen"):
        return True
    places = [
        Path(place).resolve() for place in (spec.origin, *(spec.submodule_search_locations or ())) if place
    ]
    return any(place.is_relative_to(folder) for place in places for folder in _library_folders())


def in_sandbox(module: str) -> str:
    """A harness imports the building blocks as `blocks`."""
    return module.removeprefix(f"{OPTIMIZER}.")


def import_module_as(module: str, name: str) -> str:
    return f"import {module}" if module == name else f"import {module} as {name}"


def import_from(module: str, original: str, name: str) -> str:
    return f"from {module} import {original}" + ("" if original == name else f" as {name}")


def library_import(value: object, name: str) -> str | None:
    """Return the statement that binds `name` to this part of a library, or None if it is no such part."""
    if isinstance(value, ModuleType):
        return import_module_as(in_sandbox(value.__name__), name) if is_library(value.__name__) else None
    for module in _possible_homes(value):
        for original in (getattr(value, "__name__", name), name):
            if isinstance(original, str) and vars(sys.modules[module]).get(original, ...) is value:
                return import_from(in_sandbox(module), original, name)
    return None


def _possible_homes(value: object) -> list[str]:
    """Return the value's module after the packages above it, which usually offer it under its public name."""
    home = getattr(value, "__module__", None) or type(value).__module__
    parts = home.split(".") if isinstance(home, str) else []
    names = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
    if len(parts) == 1:
        names.insert(0, home.removeprefix("_"))  # What `_functools` defines is offered by `functools`.
    return [name for name in names if name in sys.modules and is_library(name)]
