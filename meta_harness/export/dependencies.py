"""Finds what Python source imports, without running it, and what an export therefore needs.

Libraries become its requirements. The part of the optimizer that it runs on is copied in, under its own name.
"""

import ast
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from meta_harness.records.base import Files

BY_NAME = ("import_module", "__import__")
COMPUTED = "*"
"""Stands for an import whose name is only known at run time."""

OURS = "meta_harness"
ROOT = Path(__file__).resolve().parents[1]
WHOLE = (f"{OURS}.runtime", f"{OURS}.sandbox.keeper")
"""These packages are copied whole. They run as processes of their own, so no import leads to all their modules."""
STAND_INS = {"models/prices.py": "export/runtime/unpriced.py"}
OUR_IMPORT = re.compile(rb"^(\s*from )meta_harness\b", re.M)
PACKAGE_DOCSTRING = b'"""The part of the Meta-Harness optimizer (MIT licence) that runs a harness."""\n'

OPTIMIZER = "meta-harness-optimizer"
EXTRA = "mcp"
"""Only serving needs it, so it is an extra."""
EXTRA_REQUIREMENT = "mcp>=2.4,<3"


@lru_cache(256)
def imported(source: bytes, *, by_call: bool = False) -> frozenset[str]:
    """Return the dotted names that source imports, with their parents. `from a import b` counts as `a.b`.

    `by_call` adds what is imported through `importlib`.
    """
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        tree = ast.parse(source)
        nodes = list(ast.walk(tree) if by_call else _statements(tree))
        names = [name for node in nodes for name in _stated(node)]
        names += [name for node in nodes if by_call and (name := _called_for(node))]
        return frozenset(prefix for name in names for prefix in with_parents(name))
    return frozenset()


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk` without the expressions, which are most of a tree and hold no import."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def with_parents(name: str) -> Iterator[str]:
    """A relative name keeps one leading dot, so that it is never taken for a library."""
    dot = "." if name.startswith(".") else ""
    parts = name.lstrip(".").split(".")
    return (dot + ".".join(parts[:count]) for count in range(1, len(parts) + 1))


def _stated(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            dot = "." if level else ""
            return [dot + ".".join(filter(None, (module, alias.name))) for alias in names]
    return []


def _called_for(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=[first, *_]):
            if called in BY_NAME and isinstance(first, ast.Constant):
                return str(first.value)
            return COMPUTED if called in (*BY_NAME, "spec_from_file_location") else None
    return None


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def libraries_of_harness(harness: Files, blocks: Files) -> set[str]:
    """Return the libraries that `harness.py` imports, itself or through its own files and the blocks.

    A harness may extend `sys.path`, so a file counts as imported when its path ends in an imported name.
    """
    files = {**{f"blocks/{path}": source for path, source in blocks.items()}, **harness}
    unread = {module_name(path): source for path, source in files.items() if path.endswith(".py")}
    own = {name.partition(".")[0] for name in unread}
    names = {"harness"}
    while reached := [module for module in unread if _is_among(module, names)]:
        for module in reached:
            names |= imported(unread.pop(module), by_call=True)
    return {name for name in names if "." not in name} - own - {COMPUTED}


def _is_among(module: str, names: Iterable[str]) -> bool:
    if module.startswith("blocks."):
        return any(name in (module, module.removeprefix("blocks"), COMPUTED) for name in names)
    return any(name == COMPUTED or f".{module}".endswith(f".{name.lstrip('.')}") for name in names)


@dataclass(frozen=True)
class Requirement:
    name: str
    version: Version | None

    @property
    def compatible(self) -> str:
        if not self.version:
            return self.name
        return f"{self.name}~={self.version.major}.{self.version.minor}"

    @property
    def exact(self) -> str:
        return f"{self.name}=={self.version.public}" if self.version else self.name


def requirements(
    runtime: Collection[str], harness: Collection[str], recorded: Mapping[str, str]
) -> tuple[list[Requirement], list[str]]:
    """Return the distributions for these top-level modules, and the harness's modules that none provides.

    Those are not guessed at: a name that a model wrote must not choose what gets installed. The harness's
    libraries take the sweep's versions, and the runtime's those that its code is running on now.
    """
    providers = metadata.packages_distributions()
    chosen: dict[str, Version | None] = {}
    unknown = []
    for module in sorted(set(harness) - sys.stdlib_module_names):
        names = {canonicalize_name(name) for name in providers.get(module, ())} - {OPTIMIZER}
        chosen |= {name: _parsed(recorded.get(name)) or _installed(name) for name in names}
        if not names:
            unknown.append(module)
    for module in set(runtime) - sys.stdlib_module_names - {EXTRA}:
        # A sweep may be exported on a machine that lacks the local model's libraries.
        if_not_installed = [module] if module in recorded else []
        for name in map(canonicalize_name, providers.get(module, if_not_installed)):
            chosen[name] = _installed(name) or _parsed(recorded.get(name))
    return [Requirement(name, chosen[name]) for name in sorted(chosen)], unknown


def _installed(name: str) -> Version | None:
    with suppress(metadata.PackageNotFoundError):
        return _parsed(metadata.version(name))
    return None


def _parsed(version: str | None) -> Version | None:
    with suppress(InvalidVersion):
        return Version(version or "")
    return None


def runtime_files(starts: Iterable[str]) -> dict[str, bytes]:
    """Return these modules and all that they import from the optimizer, by their path in it."""
    paths = (path.relative_to(ROOT).as_posix() for path in ROOT.rglob("*.py"))
    unread = {f"{OURS}.{module_name(path)}": path for path in paths if not path.startswith("blocks/")}
    names = {name for start in starts for name in with_parents(start)}
    files = {"__init__.py": PACKAGE_DOCSTRING}
    while reached := [m for m in unread if m in names or m.rpartition(".")[0] in names.intersection(WHOLE)]:
        for path in map(unread.pop, reached):
            files[path] = (ROOT / STAND_INS.get(path, path)).read_bytes()
            names |= {_absolute(name, path) for name in imported(files[path])}
    return files


def _absolute(name: str, importer: str) -> str:
    """A package's `__init__.py` imports some of its modules only on demand, so its own are not followed."""
    if not name.startswith(".") or importer.endswith("__init__.py"):
        return name
    return f"{OURS}.{module_name(importer).rpartition('.')[0]}{name}"


def libraries_of_runtime(files: Files) -> set[str]:
    return {name for source in files.values() for name in imported(source) if "." not in name} - {OURS}


def under_package_name(files: Files, package: str) -> dict[str, bytes]:
    return {path: OUR_IMPORT.sub(rb"\g<1>" + package.encode(), source) for path, source in files.items()}
