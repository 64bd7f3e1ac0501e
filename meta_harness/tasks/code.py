"""Collects a task's own code: its scorer, and its tools. The code is parsed here, but runs only in a sandbox."""

import ast
import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from meta_harness.records.base import Files
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.file_names import CACHE_FILES, MARKS, holds_keys
from meta_harness.records.task import Task, ToolGrants, Tooling, ToolSettings
from meta_harness.tasks.definition import Definition, Tools

MOST_CODE_BYTES = 64 * 1024**2

_UNRELATED_MARKERS = ("harness.py", *MARKS, "pyvenv.cfg", "conda-meta")
_UNRELATED_NAMES = ("__pycache__", "node_modules")


def read_code(folder: Path, definition: Definition) -> Files:
    """Return the files that the scorer may use: the folder's Python files, and those that `files:` lists."""
    paths = {path for path in _walk(folder) if path.suffix == ".py"} - {folder / "harness.py"}
    for entry in definition.files:
        paths.update(_listed_files(folder, entry))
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
    """Yield a folder's files, without harnesses, sweeps and environments. Work beside a task then keeps its hash."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _is_unrelated(Path(parent, name))]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        yield from filter(os.path.isfile, paths)


def _is_unrelated(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _UNRELATED_NAMES:
        return True
    return any(os.path.exists(folder / marker) for marker in _UNRELATED_MARKERS)


def _inside(folder: Path, entry: str) -> Path:
    path = Path(os.path.normpath(folder / entry))
    if os.path.isabs(entry) or not path.resolve().is_relative_to(folder) or not path.is_relative_to(folder):
        raise InputError(f"{entry} must be a relative path within the task's folder {folder}. Copy it there.")
    return path


def _listed_files(folder: Path, entry: str) -> list[Path]:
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
    return [_inside(folder, str(name)) for name in names if not set(name.parts) & set(CACHE_FILES)]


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


def _bindings(parent_node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Yield the module's own names, whether defined, assigned or imported, and under `if` or `try` too."""
    for node in ast.iter_child_nodes(parent_node):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name, node
            case ast.alias():
                yield node.asname or node.name, node
            case ast.Name(ctx=ast.Store()):
                yield node.id, node
            case _:
                yield from _bindings(node)


def with_tools(task: Task, definition: Definition) -> Task:
    """Add the `tools:` of task.yaml to the task, with just the files that the tools may see."""
    if not (tools := definition.tools):
        return task
    folder, *data = task.origins
    where = f"{folder / 'task.yaml'}, tools"
    if bool(tools.python) == bool(tools.mcp):
        raise InputError(
            f"{where}: give either `python:`, a file of functions, or `mcp:`, a server's command."
        )
    if tools.python and not (tools.python.endswith(".py") and (folder / tools.python).is_file()):
        raise InputError(f"{where}: {folder} has no Python file {tools.python}.")
    own = [word for word in tools.mcp if not os.path.isabs(word) and os.path.isfile(folder / word)]
    entries = filter(None, (tools.python, *own, *tools.files))
    paths = sorted({path for entry in entries for path in _listed_files(folder, entry)})
    scorer = folder / definition.scorer.rpartition(":")[0]
    within = [place for place in data if place.is_relative_to(folder)]
    for path in paths:
        if path.resolve() == scorer.resolve() or any(map(path.resolve().is_relative_to, within)):
            raise InputError(
                f"{where}: the tools would see {path.relative_to(folder)}, which is the scorer or part of the "
                "data. Keep the tools in files of their own."
            )
    if sum(path.stat().st_size for path in paths) > MOST_CODE_BYTES:
        raise InputError(f"{where}: the files are over the limit of 64 MB. Grant large ones with `read:`.")
    settings = ToolSettings(
        python=tools.python,
        mcp=tools.mcp,
        irreversible=tools.irreversible,
        grants=_grants(tools, (folder, *data), where),
    )
    code = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return replace(task, tools=Tooling(settings, code))


def _grants(tools: Tools, private: Sequence[Path], where: str) -> ToolGrants:
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in tools.env):
        raise InputError(f"{where}: `env:` takes names of variables, never values. Put those in a .env file.")
    for entry in tools.read:
        path = Path(os.path.expanduser(entry))
        if not path.is_absolute() or any(map(path.resolve().is_relative_to, private)):
            raise InputError(
                f"{where}: `read:` takes absolute paths outside the task's folder and its data, not {entry}. "
                "List the task's own files under `files:`, and they are frozen with it."
            )
    return ToolGrants(env=tools.env, network=tools.network, read=tools.read)
