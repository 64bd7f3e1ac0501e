"""Finds the values of a sweep's keys and granted variables in files that others would get to read."""

import mmap
from collections.abc import Sequence

from meta_harness.leakage.unpacking import unpack
from meta_harness.models.endpoint import variable
from meta_harness.models.services import SERVICES
from meta_harness.records.base import Files
from meta_harness.records.errors import InputError
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task

SHORTEST_KEY = 16
"""Anything shorter is a placeholder for a server that needs none, and could turn up by chance."""


class Keys:
    def __init__(self, settings: Settings, tasks: Sequence[Task]) -> None:
        names = [
            *(model.key_variable for model in settings.all_models().values()),
            *(name for service in SERVICES.values() for name in service.secrets),
            *(name for task in tasks if task.grants for name in task.grants.env),
            *settings.harbor.variables,
        ]
        values = {name: (variable(name) or "").strip().encode(errors="replace") for name in set(names)}
        self._values = {name: values[name] for name in names if len(values[name]) >= SHORTEST_KEY}
        self._tasks = tasks

    def in_files(self, files: Files) -> str | None:
        """Say which file holds which variable's value, or return None."""
        if not self._values:
            return None
        for path, content in files.items():
            if name := self._variable_in(content) or self._variable_in(unpack(content).content):
                return f"{path} holds the value of {name}"
        return None

    def require_none_in_resources(self) -> None:
        if not self._values:
            return
        for resource in (resource for task in self._tasks for resource in task.resources):
            if not resource.placed or not resource.path.stat().st_size:
                continue
            with resource.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
                if name := self._variable_in(mapped):
                    raise InputError(
                        f"A resource is refused: {resource.name} holds the value of {name}, which no harness "
                        "or proposer may see. Take it out."
                    )

    def _variable_in(self, content: bytes | mmap.mmap) -> str | None:
        return next((name for name, value in self._values.items() if content.find(value) >= 0), None)
