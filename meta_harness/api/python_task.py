"""A task that is made in Python. Users know it as `meta_harness.Task`."""

import glob
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import yaml

from meta_harness.api.arguments import AnyPath, Place, checked_arguments, described
from meta_harness.api.python_code import AnyFunction, frozen_function, frozen_tools
from meta_harness.api.python_data import write_rows
from meta_harness.archive.files import already_exists, is_in_use, new_folder, remove_tree, under, write_folder
from meta_harness.records.base import refuse_unknown
from meta_harness.records.errors import InputError
from meta_harness.records.task import SPLITS
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.loading import load_task, safe_name

NameOrFunction = Annotated[str | AnyFunction | None, "a name or a function"]


class PythonTask:
    """Rows and the keys of task.yaml. The rows and any functions are frozen when the task is made.

    `data` is a data frame, a `datasets.Dataset`, a list of dicts or a path, or a dict with one for each split.
    `scorer` and `metric` may be functions, and `tools` a list of them. Paths start at the working folder.
    """

    @checked_arguments
    def __init__(
        self,
        data: Any = None,
        *,
        description: Annotated[str, "text"],
        input: Annotated[str | int | Sequence[str | int] | None, "a column's name, or a list of them"] = None,
        target: Annotated[str | int | None, "a column's name"] = None,
        scorer: NameOrFunction = None,
        metric: NameOrFunction = None,
        name: Annotated[str, "text"] = "task",
        **keys: Any,
    ) -> None:
        refuse_unknown(keys, tuple(Definition.model_fields), "Task()")
        scratch = Path(tempfile.mkdtemp(prefix="meta-harness-task-")).resolve()
        weakref.finalize(self, _remove_if_ours, scratch, os.getpid())
        self._folder = scratch / safe_name(name)
        self._folder.mkdir()
        given: dict[str, Any] = {"name": name, "description": description, "input": input, "target": target}
        given |= {"scorer": scorer, "metric": metric, "data": data, **keys}
        try:
            _TaskFolder(self._folder).write({key: value for key, value in given.items() if value is not None})
            loaded = load_task(self._folder)
        except InputError as error:
            # The folder is ours, and its name would mean nothing to the user.
            message = str(error).replace(str(self._folder / "task.yaml"), "Task()")
            raise InputError(message.replace(f"{self._folder}{os.sep}", "")) from None
        self.name = loaded.spec.name
        self.sizes = {split: len(items) for split, items in loaded.splits.items()}
        self.notes = loaded.notes
        """What you should know about the data, such as an overlap between splits."""
        self._summary = str(loaded)

    def __repr__(self) -> str:
        return "\n".join([self._summary, *self.notes])

    def __fspath__(self) -> str:
        """The task is a folder like any other, which lasts as long as this object."""
        return str(self._folder)

    @checked_arguments
    def save(self, folder: Place) -> Path:
        """Write the task as a folder, for the command line."""
        if is_in_use(out := Path(folder).expanduser()):
            raise already_exists(out)
        with new_folder(out.resolve()) as draft:
            shutil.copytree(self._folder, draft, dirs_exist_ok=True)
        return out


Task = PythonTask


def _remove_if_ours(folder: Path, process: int) -> None:
    """A forked copy of the task must not take the folder from its parent."""
    if os.getpid() == process:
        remove_tree(folder)


class _TaskFolder:
    """Each key that holds a Python object or a path becomes what task.yaml would say."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._has_written_rows = False

    def write(self, keys: dict[str, Any]) -> None:
        converters = {
            "data": self._data,
            "scorer": lambda given: self._function(given, "scorer", ("answer", "item")),
            "metric": lambda given: self._function(given, "metric"),
            "tools": self._tools,
            "files": lambda given: [self._copied(entry) for entry in _listed(given)],
            "harnesses": lambda given: [_absolute_if_there(entry) for entry in _listed(given)],
            "resources": _absolute,
            "terminal": _absolute,
            "corpus": _corpus,
            "scorer_options": _scorer_options,
        }
        written = {key: _plain(converters.get(key, _plain)(value)) for key, value in keys.items()}
        if self._has_written_rows:
            written["paths_from"] = _absolute(written.get("paths_from", "."))
        text = yaml.safe_dump(written, sort_keys=False, allow_unicode=True)
        (self._folder / "task.yaml").write_text(text, "utf-8")

    def _data(self, given: Any) -> object:
        if isinstance(given, str | os.PathLike):
            return _absolute(given)
        if not isinstance(given, Mapping):
            return self._rows({"data": given}, self._folder)["data"]
        if all(isinstance(part, str | int | os.PathLike) for part in given.values()):
            return given if given.keys() & {"hub", "generator"} else _absolute(given)
        if given.keys() <= set(SPLITS):
            return self._rows(given, self._folder)
        # The files of a folder become splits by their usual names, such as `validation` and `test`.
        (self._folder / "data").mkdir()
        self._rows({safe_name(str(split)): rows for split, rows in given.items()}, self._folder / "data")
        return "data"

    def _rows(self, parts: Mapping[str, Any], folder: Path) -> dict[str, str]:
        self._has_written_rows = True
        return write_rows(parts, folder)

    def _function(self, given: str | AnyFunction, role: str, arguments: Sequence[str] = ()) -> str:
        if callable(given):
            reference, files = frozen_function(given, role, arguments)
            write_folder(self._folder, files)
            return reference
        file, _, function = given.rpartition(":")
        return f"{self._copied(file)}:{function}" if file else given

    def _tools(self, given: Any) -> object:
        tools = dict(given) if isinstance(given, Mapping) else {"python": given}
        tools["files"] = [self._copied(entry) for entry in _listed(tools.get("files", []))]
        if isinstance(python := tools.get("python"), str | os.PathLike):
            tools["python"] = self._copied(python)
        elif python is not None:
            write_folder(self._folder, under("tools", frozen_tools(_listed(python))))
            tools |= {"python": "tools/tools.py", "files": [*tools["files"], "tools"]}
        return tools

    def _copied(self, entry: AnyPath) -> str:
        """Copy a file, a folder or the matches of a pattern into the task's folder, which a task's code must be in."""
        if not isinstance(entry, str | os.PathLike):
            raise InputError(f"Task(): a file is named by its path, not by {described(entry)}.")
        pattern = os.path.relpath(os.path.expanduser(entry))
        if pattern == "." or pattern.startswith(".."):
            raise InputError(f"Task(): {entry} must be within the working folder.")
        matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        if not matches:
            raise InputError(f"Task(): there is no file {entry}.")
        for match in matches:
            (copy := self._folder / match).parent.mkdir(parents=True, exist_ok=True)
            if os.path.isdir(match):
                shutil.copytree(match, copy, dirs_exist_ok=True)
            else:
                shutil.copy(match, copy)
        return pattern


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _absolute(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {key: _absolute(path) for key, path in given.items()}
    if isinstance(given, list | tuple):
        return list(map(_absolute, given))
    return os.path.abspath(os.path.expanduser(given)) if isinstance(given, str | os.PathLike) else given


def _absolute_if_there(given: Any) -> Any:
    """Anything else may be a bundled name."""
    return _absolute(given) if isinstance(given, str | os.PathLike) and os.path.exists(given) else given


def _corpus(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {key: _absolute(value) if key == "path" else value for key, value in given.items()}
    return given if given == "unused" else _absolute(given)


def _scorer_options(given: Any) -> Any:
    """A `schema` is a path, or else the schema itself."""
    if isinstance(given, Mapping) and isinstance(given.get("schema"), str | os.PathLike):
        return {**given, "schema": _absolute(given["schema"])}
    return given


def _plain(value: Any) -> Any:
    """Return the value in the few types that YAML has."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | set | range):
        return [_plain(part) for part in (sorted(value) if isinstance(value, set) else value)]
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, bool | int | float | None):
        return value
    raise InputError(f"Task(): task.yaml holds text, numbers and lists of them, not {described(value)}.")
