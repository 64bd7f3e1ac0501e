"""Copies the part of the optimizer that an export runs on, under the export's own name."""

import re
from collections.abc import Iterable
from pathlib import Path

from meta_harness.export.dependencies import imported, module_name, with_parents
from meta_harness.records.base import Files

OURS = "meta_harness"
ROOT = Path(__file__).resolve().parents[1]
WHOLE = (f"{OURS}.runtime", f"{OURS}.sandbox.keeper")
"""These packages are copied whole. They run as processes of their own, so no import leads to all their modules."""
STAND_INS = {"models/prices.py": "export/runtime/unpriced.py"}
OUR_IMPORT = re.compile(rb"^(\s*from )meta_harness\b", re.M)
PACKAGE_DOCSTRING = b'"""The part of the Meta-Harness optimizer (MIT licence) that runs a harness."""\n'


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


def renamed(files: Files, package: str) -> dict[str, bytes]:
    return {path: OUR_IMPORT.sub(rb"\g<1>" + package.encode(), source) for path, source in files.items()}
