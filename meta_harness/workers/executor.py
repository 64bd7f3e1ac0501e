"""How the host has untrusted code run, wherever that happens."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from meta_harness.records.base import Files, Json
from meta_harness.records.errors import Outage
from meta_harness.records.events import Event, Failed, FaultKind
from meta_harness.records.resource import Resource
from meta_harness.records.settings import Limits
from meta_harness.sandbox.base import Sandbox

T = TypeVar("T")
MOST_LOSSES = 5
"""Work that loses its node this often may be what brings nodes down, and is left unscored."""


class Fault(Exception):
    """The untrusted code is to blame."""

    def __init__(self, kind: FaultKind, reason: str, traceback: str = "") -> None:
        super().__init__(reason)
        self.event = Failed(kind=kind, reason=reason, traceback=traceback)


class WorkerLost(Exception):
    """The process that an item was forked from has died, perhaps by another item's doing."""


class NodeLost(Outage):
    """The machine that ran a job is gone. That is never the code's fault."""


async def despite_losses(attempt: Callable[[], Awaitable[T]]) -> T:
    for _ in range(MOST_LOSSES - 1):
        with suppress(NodeLost):
            return await attempt()
    return await attempt()


class GaveUp(Outage):
    """A client's own timeout ran out before the provider replied. What the code did next says nothing of it."""


@dataclass(frozen=True)
class Job:
    """One method call on a program, with its limits and what it may ask of the host."""

    method: str
    arguments: Json
    seed: int
    limit: str
    """`item`, `learn` or `tool`: which of the limits apply."""
    answer: Callable[[Json], Coroutine[Any, Any, Json]]
    note: Callable[[Event], None]
    again: Callable[[], "Job"] | None = None
    """Makes the same job for a repeat that the trace omits, so that another machine can catch up."""


@dataclass(frozen=True)
class SandboxConfig:
    """What an executor works with on this machine."""

    sandbox: Sandbox
    scratch: Path
    hide: tuple[Path, ...]
    limits: Limits
    blocks: Files


@dataclass(frozen=True)
class Access:
    """What a worker may reach besides its own files. Only a task's tools get any."""

    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    network: bool = False
    read: tuple[Path, ...] = ()


NO_ACCESS = Access()


class Worker(Protocol):
    folder: str
    """Where the program's files are, as the worker sees them."""
    resources: Mapping[str, str]
    """The same for each resource, by name."""
    forkable: bool

    async def run(self, job: Job) -> Any:
        """In the worker's own process, so the effects last. Raises Fault or NodeLost."""

    async def run_forked(self, job: Job) -> Any:
        """In a fresh copy of it, so they do not. Raises Fault, WorkerLost or NodeLost."""

    async def close(self) -> None: ...


class Executor(Protocol):
    def __init__(self, sandbox_config: SandboxConfig) -> None: ...

    @staticmethod
    def check() -> None:
        """Raises if something that it needs is missing. Starts nothing."""

    @property
    def host(self) -> "Executor":
        """For code that sees hidden targets, and so must stay on this machine."""

    @property
    def cores(self) -> int: ...

    async def open(self, python: str | None, say: Callable[[str], None]) -> None:
        """Called before any worker starts. `python` is the user's own, for harnesses; `say` tells the user."""

    async def close(self) -> None:
        """Also after an `open` that failed."""

    async def start(
        self, files: Files, hash_seed: int, access: Access = NO_ACCESS, resources: Sequence[Resource] = ()
    ) -> Worker:
        """The worker may read `resources` and not change them. They are large: never copy one per worker."""
