"""`Job`, and the protocols `Executor` and `Worker`, which run jobs of untrusted code here or elsewhere."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from meta_harness.gateway.server import HttpRequest, HttpResponse
from meta_harness.records.base import Files, Json
from meta_harness.records.errors import Outage
from meta_harness.records.events import Event, Failed, FaultKind
from meta_harness.records.resource import Resource
from meta_harness.records.settings import Limits
from meta_harness.runtime.messages import WorkerRequest
from meta_harness.sandbox.base import Sandbox

T = TypeVar("T")
MOST_LOSSES = 5
"""Work that loses its node this often may be what brings nodes down, and is left unscored."""


class Fault(Exception):
    """A failure for which the untrusted code is to blame."""

    def __init__(self, kind: FaultKind, reason: str, traceback: str = "") -> None:
        super().__init__(reason)
        self.event = Failed(kind=kind, reason=reason, traceback=traceback)


class WorkerLost(Exception):
    """The process that an item was forked from has died, perhaps by another item's doing."""


class NodeLost(Outage):
    """The machine that ran a job is gone. That is never the code's fault."""


async def retry_on_node_loss(attempt: Callable[[], Awaitable[T]]) -> T:
    """Run `attempt`, and run it again whenever its node is lost, up to `MOST_LOSSES` times in all."""
    for _ in range(MOST_LOSSES - 1):
        with suppress(NodeLost):
            return await attempt()
    return await attempt()


class GaveUp(Outage):
    """The code's own timeout ran out before the provider replied, so its answer says nothing about the code."""

    def __init__(self) -> None:
        super().__init__("the harness stopped waiting for the provider's reply; give it a longer timeout")


JobMethod = Literal["harness", "learn", "solve", "scorer", "score", "tools_from", "tools", "call", "files"]
"""`harness`, `scorer` and `tools_from` load a program (see `runtime/programs.py`). The rest are its methods."""
JobLimit = Literal["item", "learn", "tool"]
"""Which of the limits apply to a job: `limits.item_*`, `limits.learn_*` or `limits.tool_*`."""
JobRequest = WorkerRequest | HttpRequest
"""What a job can ask of the host, over its own channel or through the gateway."""
JobAnswer = Json | HttpResponse
"""An `HttpRequest` gets an `HttpResponse`, and any other request gets JSON."""
Answerer = Callable[[JobRequest], Coroutine[Any, Any, JobAnswer]]


async def refuse_request(request: JobRequest) -> JobAnswer:
    return {"error": "only a harness can call the model"}


@dataclass(frozen=True)
class Job:
    """One method call on a program, with its limits and the host's way to answer its requests."""

    method: JobMethod
    arguments: Json
    seed: int
    limit: JobLimit
    answer: Answerer = refuse_request
    note: Callable[[Event], None] = lambda event: None
    """Receives what the job prints and logs."""
    again: Callable[[], "Job"] | None = None
    """Makes the same job for a repeat that the trace omits, so that another machine can catch up."""
    python: str | None = None
    """For loading a harness: the user's own environment, if it is to run in one."""
    is_scored: bool = False
    """Whether the job ends in GaveUp if its code goes on without a slow reply."""

    @property
    def loads_program(self) -> bool:
        return self.method in ("harness", "scorer", "tools_from")

    @property
    def runs_harness(self) -> bool:
        return self.method in ("harness", "learn", "solve")


@dataclass(frozen=True)
class SandboxConfig:
    """The sandbox, folders, limits and blocks that an executor's workers get on this machine."""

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
    """Whether `run_forked` is safe after the jobs that have run so far."""

    async def run(self, job: Job) -> Any:
        """Run a job in the worker's own process, so that its effects last. Raises Fault or NodeLost."""

    async def run_forked(self, job: Job) -> Any:
        """Run a job in a fresh copy of that process. Raises Fault, WorkerLost or NodeLost."""

    async def close(self) -> None: ...


class Executor(Protocol):
    def __init__(self, sandbox_config: SandboxConfig) -> None: ...

    @staticmethod
    def check() -> None:
        """Raises if something that it needs is missing. Starts nothing."""

    @property
    def host(self) -> "Executor":
        """The executor for code that sees hidden targets, and so must stay on this machine."""

    @property
    def cores(self) -> int: ...

    async def open(self, python: str | None, say: Callable[[str], None]) -> None:
        """Called before any worker starts. `python` is the user's own, for harnesses; `say` tells the user."""

    async def close(self) -> None:
        """Release everything. This is also called after an `open` that failed."""

    async def start(
        self, files: Files, hash_seed: int, access: Access = NO_ACCESS, resources: Sequence[Resource] = ()
    ) -> Worker:
        """Start a worker that may read `resources`. They are large, so never copy them for each worker."""


async def gather_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like gather, but a failure is raised only once the others have finished."""
    tasks = list(map(asyncio.ensure_future, work))
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]
