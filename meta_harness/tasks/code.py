"""Collect a task's own code. It is parsed here and never run: that is for the sandbox."""

import ast
import glob
import os
from collections.abc import Iterator
from pathlib import Path

from meta_harness.records.base import Files
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.file_names import DROPPINGS, MARKS, holds_keys
from meta_harness.tasks.definition import Definition

MOST_CODE_BYTES = 64 * 1024**2

_FOREIGN_MARKERS = ("harness.py", *MARKS, "pyvenv.cfg", "conda-meta")
_FOREIGN_NAMES = ("__pycache__", "node_modules")


def read_code(folder: Path, definition: Definition) -> Files:
    paths = {path for path in _walk(folder) if path.suffix == ".py"} - {folder / "harness.py"}
    for entry in definition.files:
        paths.update(listed_files(folder, entry))
    file, _, function = definition.scorer.rpartition(":")
    if file:
        scorer = _inside(folder, file)
        if not scorer.is_file():
            raise InputError(f"The scorer's file {scorer} does not exist.")
        paths.add(scorer)
    try:
        if sum(path.stat().st_size for path in paths) > MOST_CODE_BYTES:
            raise InputError(
                f"The Python files and `files:` of {folder} are over the limit of 64 MB. "
                "List fewer files, or give the task a folder of its own."
            )
        code = {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(paths)}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if file:
        _check_function(code[file], file, function)
    return code


def _walk(folder: Path) -> Iterator[Path]:
    """Leaves out harnesses, sweeps and environments, so that work beside a task keeps its hash."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _foreign(Path(parent, name))]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        yield from filter(os.path.isfile, paths)


def _foreign(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _FOREIGN_NAMES:
        return True
    return any(os.path.exists(folder / marker) for marker in _FOREIGN_MARKERS)


def _inside(folder: Path, entry: str) -> Path:
    path = Path(os.path.normpath(folder / entry))
    if os.path.isabs(entry) or not path.resolve().is_relative_to(folder) or not path.is_relative_to(folder):
        raise InputError(f"{entry} must be a relative path within the task's folder {folder}. Copy it there.")
    return path


def listed_files(folder: Path, entry: str) -> list[Path]:
    path = _inside(folder, entry)
    found = [entry] if path.exists() else glob.glob(entry, root_dir=folder, recursive=True)
    matches = [folder / name for name in found]
    if not matches:
        raise InputError(f"`files:` lists {entry}, but {folder} has no such file.")
    files = [file for match in matches for file in (_walk(match) if match.is_dir() else [match])]
    if keys := [file.name for file in files if holds_keys(file.name)]:
        raise InputError(
            f"`files:` lists {keys[0]}, but a task's files are copied into every sweep. Remove it."
        )
    names = (Path(os.path.relpath(file, folder)) for file in files)
    return [_inside(folder, str(name)) for name in names if not set(name.parts) & set(DROPPINGS)]


def _check_function(source: bytes, file: str, function: str) -> None:
    try:
        module = ast.parse(source, file)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"The scorer's file {file} is not valid Python: {error}.") from error
    bound = dict(_bindings(module))
    if function not in bound and "*" not in bound:
        advice = suggestion(function, bound) if bound else f"Add `def {function}(answer, item):`."
        raise InputError(f"{file} defines no {function!r}. {advice}")
    node = bound.get(function)
    if isinstance(node, ast.FunctionDef) and not node.decorator_list:
        most = len(node.args.posonlyargs) + len(node.args.args)
        if most - len(node.args.defaults) > 2 or (most < 2 and not node.args.vararg):
            raise InputError(
                f"{file}, line {node.lineno}: {function} must take two arguments, (answer, item)."
            )


def _bindings(recorder: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The module's own names, whether defined, assigned or imported, and under `if` or `try` too."""
    for node in ast.iter_child_nodes(recorder):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name, node
            case ast.alias():
                yield node.asname or node.name, node
            case ast.Name(ctx=ast.Store()):
                yield node.id, node
            case _:
                yield from _bindings(node)
