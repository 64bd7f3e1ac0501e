"""`ReplicatedWorker`: what the host sees as one worker has a replica on each node that runs its items."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from meta_harness.records.base import Files
from meta_harness.records.resource import Resource
from meta_harness.workers.cluster.link import NodeLink
from meta_harness.workers.executor import Fault, Job, NodeLost, WorkerLost


@dataclass
class _Replica:
    link: NodeLink
    number: int
    started: bool = False
    steps: int = 0
    """How many of the lasting jobs it has run."""
    catching_up: asyncio.Lock = field(default_factory=asyncio.Lock)


class ReplicatedWorker:
    """Jobs whose effects last run on one replica. The others repeat them when they get their first item.

    A job that cannot be repeated, such as a tool call, pins the worker to its node.
    """

    def __init__(
        self,
        links: Callable[[], Awaitable[list[NodeLink]]],
        files: Files,
        hash_seed: int,
        resources: Sequence[Resource],
    ) -> None:
        # Each node fills these in for itself.
        self.folder = ""
        self.resources: Mapping[str, str] = {}
        self.forkable = True
        self._links = links
        self._files = dict(files)
        self._hash_seed = hash_seed
        self._resources = resources
        self._replicas: dict[NodeLink, _Replica] = {}
        self._leader: _Replica | None = None
        self._pinned = self._closed = False
        self._steps: list[Callable[[], Job]] = []
        self._unfit: dict[NodeLink, str] = {}

    async def run(self, job: Job) -> Any:
        while True:
            if not self._leader or self._leader.link.lost or self._leader.link in self._unfit:
                self._leader = await self._choose(lambda link: (link.jobs + link.workers) / link.cores)
            replica = self._leader
            with replica.link.working():
                if await self._catch_up(replica):
                    if not job.again:
                        self._pinned = True
                    value, self.forkable = await replica.link.run(replica.number, job, forked=False)
                    if job.again:
                        self._steps.append(job.again)
                        replica.steps += 1
                    return value

    async def run_forked(self, job: Job) -> Any:
        while True:
            replica = await self._choose(lambda link: link.jobs / link.cores)
            with replica.link.working():
                if await self._catch_up(replica):
                    value, _ = await replica.link.run(replica.number, job, forked=True)
                    return value

    async def _choose(self, load: Callable[[NodeLink], float]) -> _Replica:
        if self._pinned and self._leader:
            return self._leader
        links = await self._links()
        if not (fit := [link for link in links if link not in self._unfit]):
            raise NodeLost(f"its node was lost, and on another it failed to learn: {self._unfit[links[0]]}")
        link = min(fit, key=lambda link: (load(link), link not in self._replicas))
        self._require_open()
        if link not in self._replicas:
            self._replicas[link] = _Replica(link, next(link.numbers))
            link.workers += 1
        return self._replicas[link]

    async def _catch_up(self, replica: _Replica) -> bool:
        """Repeat the jobs that a replica has missed. Return False if its node cannot, which is not the code's fault."""
        link = replica.link
        async with replica.catching_up:
            if not replica.started:
                resources = await link.provide(self._resources) if self._resources else []
                self._require_open()
                replica.started = True
                await link.order("start", replica.number, self._files, self._hash_seed, resources)
            while link not in self._unfit and replica.steps < len(self._steps):
                try:
                    await link.run(replica.number, self._steps[replica.steps](), forked=False)
                except Fault as fault:
                    self._unfit[link] = str(fault)
                except BaseException:
                    await _reset(replica)
                    raise
                replica.steps += 1
        self._require_open()
        return link not in self._unfit

    def _require_open(self) -> None:
        if self._closed:
            raise WorkerLost

    async def close(self) -> None:
        self._closed = True
        replicas, self._replicas = self._replicas, {}
        for link in replicas:
            link.workers -= 1
        await asyncio.gather(*map(_close, replicas.values()))


async def _reset(replica: _Replica) -> None:
    """Close a replica so that it starts anew, since a step that was cut short may be half done."""
    await _close(replica)
    replica.number = next(replica.link.numbers)
    replica.started = False
    replica.steps = 0


async def _close(replica: _Replica) -> None:
    with suppress(NodeLost):
        await asyncio.shield(replica.link.order("close", replica.number))
