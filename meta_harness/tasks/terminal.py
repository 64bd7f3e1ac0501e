"""Reads Harbor's task folders, the format of Terminal-Bench 2. Each folder is one item."""

import os
import re
import stat
from dataclasses import replace
from pathlib import Path

from meta_harness.archive.modes import mode_of, target_inside
from meta_harness.environments.terminal.task_config import read_task_config
from meta_harness.records.base import Files, Json, to_json
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import CACHE_FILES, MODES
from meta_harness.records.repository import TREES_FILE, Repository, RepositorySettings
from meta_harness.records.task import Task
from meta_harness.tasks.formats.table import DataRow, DataTable
from meta_harness.tasks.sources import DataSource

MOST_BYTES = 1024**3

_REQUIRED = ("instruction.md", "task.toml", "tests/test.sh")
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+", re.IGNORECASE)


def read_folders(root: Path) -> DataSource:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the folder that holds the terminal tasks' folders.")
    found = [root] if (root / "task.toml").exists() else sorted(root.glob("*/"))
    folders = [path.resolve() for path in found if any((path / name).exists() for name in _REQUIRED)]
    if not folders:
        raise InputError(f"{root} holds no terminal task: a folder with {', '.join(_REQUIRED)}.")
    rows = [_row(folder) for folder in folders]
    if len({row.source for row in rows}) < len(rows):
        raise InputError(f"Two of the folders in {root} lead to the same name. Rename one.")
    return DataSource({"train": DataTable(rows)}, [root.resolve(), *folders])


def _row(folder: Path) -> DataRow:
    """A proposer reads the train rows, so a row holds nothing but what a harness is shown, and a name."""
    toml = folder / "task.toml"
    commit = (
        read_task_config({"task.toml": toml.read_bytes()}, folder.name).commit if toml.is_file() else None
    )
    if missing := [name for name in _REQUIRED if not (folder / name).is_file()]:
        raise InputError(f"The terminal task {folder} has no {missing[0]}.")
    try:
        instruction = (folder / "instruction.md").read_text("utf-8")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {folder / 'instruction.md'} as UTF-8 text: {error}.") from None
    cells: Json = {"instruction": _CANARY.sub("", instruction).strip(), "name": folder.name}
    return DataRow(cells=cells | ({"date": commit.date} if commit else {}), source=folder.name)


def with_folders(task: Task, source: DataSource, repository: RepositorySettings | None) -> Task:
    """Give each item all the files of its folder, and the task the trees of its repository."""
    folders = {path.name: path for path in source.origins[1:]}
    frozen: dict[str, Files] = {}
    bytes_left = MOST_BYTES
    for item in task.items:
        try:
            frozen[item.id] = _freeze(folders[item.source], bytes_left)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
        bytes_left -= sum(map(len, frozen[item.id].values()))
        if not repository and read_task_config(frozen[item.id], item.source).commit:
            raise InputError(
                f"{item.source} was made from a commit, so task.yaml needs the `repository:` that `init` wrote."
            )
    return replace(
        task,
        code={},
        item_files=frozen,
        repository=_with_trees(repository, task.origins[0]) if repository else None,
    )


def _with_trees(settings: RepositorySettings, folder: Path) -> Repository:
    try:
        return Repository(settings, (folder / TREES_FILE).read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}, which holds the items' files: {error.strerror}."
        ) from None


def _freeze(folder: Path, bytes_left: int) -> Files:
    """Return a folder's files, together with one that lists their modes."""
    files, modes = dict[str, bytes](), dict[str, int | str]()
    for parent, inner, names in os.walk(folder, onerror=_fail):
        inner[:] = [
            name for name in inner if name not in CACHE_FILES and Path(parent, name) != folder / ".git"
        ]
        for path in (Path(parent, name) for name in (*inner, *names) if name not in CACHE_FILES):
            name, status = path.relative_to(folder).as_posix(), path.lstat()
            if stat.S_ISDIR(status.st_mode):
                modes[f"{name}/"] = 0o755
                continue
            if not stat.S_ISREG(status.st_mode):
                modes[name] = _link_target(path, folder)
                continue
            if (bytes_left := bytes_left - status.st_size) < 0:
                raise InputError(f"With {path}, the terminal tasks are over the limit of 1 GB. Use fewer.")
            modes[name] = mode_of(path)
            files[name] = path.read_bytes()
    return {**files, MODES: to_json(dict(sorted(modes.items())))}


def _link_target(path: Path, folder: Path) -> str:
    """The folders of an item are unpacked apart, so a link has to stay within its own, such as `environment/`."""
    part, *inner = path.relative_to(folder).parts
    if inner and path.is_symlink() and (target := target_inside(path, folder / part)):
        return target
    raise InputError(
        f"{path} is a link that leaves its environment/, tests/ or solution/, or a special file. Replace it."
    )


def _fail(error: OSError) -> None:
    raise error
