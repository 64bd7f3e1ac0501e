"""Keeps a task's own metric loaded in a sandboxed process, which scores many samples for each request."""

import hashlib
import json
import selectors
import sys
import threading
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from subprocess import PIPE

from meta_harness.archive.files import new_folder, write_folder
from meta_harness.metrics.permission import Permission
from meta_harness.records.base import Json
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.task import Task
from meta_harness.sandbox.base import Grants, Process, Sandbox
from meta_harness.settings import groups
from meta_harness.settings.folders import cache_folder
from meta_harness.workers.local import ENVIRONMENT

SECONDS = 600
"""The longest that one request may take, with all its samples."""
MOST_REMEMBERED = 512
MOST_PROCESSES = 4


class MetricProcess:
    """It starts with the first request, and ends with this program. Equal requests are computed once."""

    def __init__(self, task: Task, key: str, permission: Permission) -> None:
        self._task = task
        self._folder = cache_folder() / "metrics" / key
        self._permission = permission
        self._process: Process | None = None
        self._columns: list[str] = []
        self._replies: dict[bytes, Json] = {}
        self._lock = threading.Lock()

    def request(self, columns: Json, samples: list[list[int]]) -> Json:
        """Return the `values` of the samples, with None for each that has none, and the first `error`."""
        with self._lock:
            if not self._process or self._process.popen.poll() is not None:
                self._start()
            line = json.dumps(
                {"samples": samples, **{name: columns[name] for name in self._columns}}
            ).encode()
            if (key := hashlib.sha256(line).digest()) not in self._replies:
                if len(self._replies) >= MOST_REMEMBERED:
                    self._replies.clear()
                self._replies[key] = self._exchange(line + b"\n")
            return self._replies[key]

    def _start(self) -> None:
        self.close()
        if not self._folder.exists():
            with suppress(InputError), new_folder(self._folder) as draft:  # Another command may be quicker.
                write_folder(draft, self._task.code)
        folder = self._folder.resolve()
        sandbox: Sandbox = groups.implementation("sandbox", self._permission.sandbox)()
        hide = tuple(map(Path, self._permission.hide))
        grants = Grants(folder, read=(folder,), hide=hide, env={**ENVIRONMENT, "PYTHONHASHSEED": "0"})
        source = (files(__package__) / "guest.py").read_text("utf-8")
        command = [sys.executable, "-W", "ignore", "-c", source, self._task.spec.metric]
        self._process = sandbox.spawn(command, grants, stdin=PIPE, stdout=PIPE)
        loaded = self._exchange(b"")
        if error := loaded.get("error"):
            self.close()
            raise InputError(
                f"The metric {self._task.spec.metric} cannot be loaded: {error['kind']}: {error['words']}. Mend it."
            )
        self._columns = loaded["columns"]

    def _exchange(self, line: bytes) -> Json:
        assert self._process and self._process.popen.stdin and self._process.popen.stdout
        popen_in, popen_out = self._process.popen.stdin, self._process.popen.stdout
        problem = f"took over {SECONDS} seconds"
        try:
            popen_in.write(line)
            popen_in.flush()
            with selectors.DefaultSelector() as selector:
                selector.register(popen_out, selectors.EVENT_READ)
                if selector.select(SECONDS):
                    return dict(json.loads(popen_out.readline()))
        except (OSError, ValueError):
            problem = "ended its own process"
        except BaseException:  # After an interruption, the next request must not get this one's reply.
            self.close()
            raise
        self.close()
        raise MetaHarnessError(
            f"The metric {self._task.spec.metric} {problem}. Mend it, and `rescore` the sweep."
        )

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            for stream in filter(None, (process.popen.stdin, process.popen.stdout)):
                with suppress(OSError):
                    stream.close()


_processes: dict[tuple[str, Permission], MetricProcess] = {}


def process_for(task: Task, key: str, permission: Permission) -> MetricProcess:
    """Every reader of a sweep shares one process, since importing a library can take seconds."""
    process = _processes.pop((key, permission), None) or MetricProcess(task, key, permission)
    _processes[key, permission] = process
    if len(_processes) > MOST_PROCESSES:
        _processes.pop(next(iter(_processes))).close()
    return process
