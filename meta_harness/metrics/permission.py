"""Decides whether a task's own metric may run. Merely reading somebody else's sweep must run none of its code.

A command that runs the sweep's code anyway allows the metric for this process. Once a sweep has been started or
resumed on this machine, that is remembered for the very same code, so that `compare` and `report` can use it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from meta_harness.archive.files import read_record, record_bytes, write_atomically
from meta_harness.records.base import Record, digest, digest_files
from meta_harness.records.errors import InputError
from meta_harness.records.task import Task
from meta_harness.settings.folders import state_folder
from meta_harness.stats.registry import is_task_function


class MetricNotAllowed(InputError):
    """A figure needs the sweep's own code, and the user has not agreed to run it."""


class Permission(Record):
    sandbox: str = "auto"
    hide: tuple[str, ...] = ()
    """Paths that the sandbox hides even under a system folder."""


_allowed: dict[str, Permission] = {}


def code_key(task: Task) -> str:
    return digest([task.spec.metric, digest_files(task.code)])


def allow(
    tasks: Sequence[Task], sandbox: str = "auto", hide: Iterable[Path] = (), *, remember: bool = False
) -> None:
    permission = Permission(sandbox=sandbox, hide=tuple(map(str, hide)))
    for key in (code_key(task) for task in tasks if is_task_function(task.spec.metric)):
        _allowed[key] = permission
        if remember:
            with suppress(OSError):  # Without a writable home, a later `compare` asks.
                write_atomically(_file(key), record_bytes(permission))


def permission_for(task: Task, key: str) -> Permission:
    if key in _allowed:
        return _allowed[key]
    if _file(key).exists():
        return read_record(_file(key), Permission)
    raise MetricNotAllowed(
        f"That figure needs the metric {task.spec.metric}, which is code that came with a sweep from elsewhere. "
        "To run it in the sandbox, use `compare` or `show --by` with --yes (in Python, trust=True)."
    )


def _file(key: str) -> Path:
    return state_folder() / "metrics" / f"{key}.json"
