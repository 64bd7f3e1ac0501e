"""One worker, as the host sees it, that has a copy on each node that runs its items."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from meta_harness.records.base import Files
from meta_harness.records.resource import Resource
from meta_harness.workers.cluster.link import Link
from meta_harness.workers.executor import Fault, Job, NodeLost, WorkerLost


@dataclass
class _Copy:
    link: Link
    number: int
    started: bool = False
    steps: int = 0
    """How many of the lasting jobs it has run."""
    catching_up: asyncio.Lock = field(default_factory=asyncio.Lock)


class SpreadWorker:
    """Lasting jobs run on one copy. The others catch up through `Job.again`, when they get their first item.

    A job that cannot be repeated, such as a tool call, ties the worker to its node.
    """

    def __init__(
        self,
        links: Callable[[], Awaitable[list[Link]]],
        files: Files,
        hash_seed: int,
        resources: Sequence[Resource],
    ) -> None:
        # Each node fills these in for itself.
        self.folder = ""
        self.resources: Mapping[str, str] = {}
        self.forkable = True
        self._links = links
        self._program = (dict(files), hash_seed)
        self._resources = resources
        self._copies: dict[Link, _Copy] = {}
        self._leader: _Copy | None = None
        self._tied = self._closed = False
        self._steps: list[Callable[[], Job]] = []
        self._unfit: dict[Link, str] = {}

    async def run(self, job: Job) -> Any:
        while True:
            if not self._leader or self._leader.link.lost or self._leader.link in self._unfit:
                self._leader = await self._choose(lambda link: (link.jobs + link.workers) / link.cores)
            copy = self._leader
            with copy.link.working():
                if await self._catch_up(copy):
                    self._tied |= not job.again
                    value, self.forkable = await copy.link.run(copy.number, job, forked=False)
                    if job.again:
                        self._steps.append(job.again)
                        copy.steps += 1
                    return value

    async def run_forked(self, job: Job) -> Any:
        while True:
            copy = await self._choose(lambda link: link.jobs / link.cores)
            with copy.link.working():
                if await self._catch_up(copy):
                    value, _ = await copy.link.run(copy.number, job, forked=True)
                    return value

    async def _choose(self, load: Callable[[Link], float]) -> _Copy:
        if self._tied and self._leader:
            return self._leader
        links = await self._links()
        if not (fit := [link for link in links if link not in self._unfit]):
            raise NodeLost(f"its node was lost, and on another it failed to learn: {self._unfit[links[0]]}")
        link = min(fit, key=lambda link: (load(link), link not in self._copies))
        self._require_open()
        if link not in self._copies:
            self._copies[link] = _Copy(link, next(link.numbers))
            link.workers += 1
        return self._copies[link]

    async def _catch_up(self, copy: _Copy) -> bool:
        """False if the node cannot repeat what another has done, which is then no fault of the code's."""
        link = copy.link
        async with copy.catching_up:
            if not copy.started:
                resources = await link.provide(self._resources) if self._resources else []
                self._require_open()
                copy.started = True
                await link.order("start", copy.number, *self._program, resources)
            while link not in self._unfit and copy.steps < len(self._steps):
                try:
                    await link.run(copy.number, self._steps[copy.steps](), forked=False)
                except Fault as fault:
                    self._unfit[link] = str(fault)
                except BaseException:
                    copy.number, copy.started, copy.steps = await self._replaced(copy), False, 0
                    raise
                copy.steps += 1
        self._require_open()
        return link not in self._unfit

    async def _replaced(self, copy: _Copy) -> int:
        """A step that was cut short may have left half its effects."""
        await _close(copy)
        return next(copy.link.numbers)

    def _require_open(self) -> None:
        if self._closed:
            raise WorkerLost

    async def close(self) -> None:
        self._closed = True
        copies, self._copies = self._copies, {}
        for link in copies:
            link.workers -= 1
        await asyncio.gather(*map(_close, copies.values()))


async def _close(copy: _Copy) -> None:
    with suppress(NodeLost):
        await asyncio.shield(copy.link.order("close", copy.number))
