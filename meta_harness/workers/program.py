"""`Program`: untrusted code that is prepared once, and then run for each item with nothing carried over."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from meta_harness.records.base import Files
from meta_harness.records.resource import Resource
from meta_harness.workers.executor import Executor, GaveUp, Job, Worker, WorkerLost

FRESH_STARTS = 3
"""How often an item starts over after GaveUp. The slow reply is recorded, and next time comes at once."""


class Program:
    """Items are forked from the prepared process. Where that is unsafe, each gets a new one, prepared again."""

    def __init__(
        self, executor: Executor, files: Files, hash_seed: int, resources: Sequence[Resource] = ()
    ) -> None:
        self._resources = resources
        self._executor = executor
        self._files = files
        self._hash_seed = hash_seed
        self._worker: Worker | None = None
        self._steps: list[Callable[[], Job]] = []
        self._spawning = asyncio.Semaphore(executor.cores)

    async def prepare(self, job: Job, again: Callable[[], Job]) -> Any:
        """Run a job whose effects last. `again` makes the same job for a repeat, which the trace omits."""
        if not self._worker:
            self._worker = await self._start_prepared_worker()
        value = await run_in(self._worker, replace(job, again=again))
        self._steps.append(again)
        return value

    async def run(self, job: Callable[[], Job]) -> Any:
        """Run a job whose effects do not last. `job` makes it, and is called again if it has to start over."""
        for _ in range(FRESH_STARTS):
            with suppress(GaveUp):
                return await self._attempt(job)
        return await self._attempt(job)

    async def _attempt(self, job: Callable[[], Job]) -> Any:
        if (worker := self._worker) and worker.forkable:
            try:
                return await worker.run_forked(job())
            except WorkerLost:
                # Any item may have killed it. Alone in a process, each can only fail itself.
                await self.close()
        async with self._spawning:
            alone = await self._start_prepared_worker()
        try:
            return await alone.run(job())
        finally:
            await alone.close()

    async def _start_prepared_worker(self) -> Worker:
        worker = await self._executor.start(self._files, self._hash_seed, resources=self._resources)
        try:
            for step in self._steps:
                await run_in(worker, replace(step(), again=step))
        except BaseException:
            await worker.close()
            raise
        return worker

    async def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            await worker.close()


async def run_in(worker: Worker, job: Job) -> Any:
    """Run a job whose effects last. One that loads a program is told where its files and resources are."""
    if job.loads_program:
        resources = {"resources": dict(worker.resources)} if worker.resources else {}
        job = replace(job, arguments={**job.arguments, "folder": worker.folder, **resources})
    return await worker.run(job)
