"""What every evaluation in a sweep shares."""

import asyncio
import copy
from collections.abc import Sequence

from meta_harness.archive.images import hashes_of
from meta_harness.environments.episode import Approver
from meta_harness.environments.registry import environment_class
from meta_harness.models.clients import ModelClient, ModelClients
from meta_harness.models.image_access import TaskImages
from meta_harness.models.private_calls import PrivateCalls
from meta_harness.models.recorder import CallStore
from meta_harness.records.errors import TooExpensive
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task
from meta_harness.scorers.grading import Grader
from meta_harness.scorers.judge import Judges
from meta_harness.workers.executor import Executor, SandboxConfig


class Evaluator:
    """Holds the executor, the model clients, and each task's grader and environment, for all evaluations."""

    def __init__(
        self,
        settings: Settings,
        tasks: Sequence[Task],
        sandbox_config: SandboxConfig,
        executor: Executor,
        calls: CallStore,
        clients: ModelClients[ModelClient],
        judges: Judges | None = None,
        user_calls: PrivateCalls | None = None,
    ) -> None:
        self.settings = settings
        self.tasks = tasks
        self.executor = executor
        self.calls = calls
        self.clients = clients
        self.judges = judges
        self.environments = {
            task.spec.name: kind(task, settings, executor, sandbox_config)
            for task in tasks
            if (kind := environment_class(task))
        }
        if user_calls:
            for environment in self.environments.values():
                environment.use_models(user_calls)
        self.graders = {
            task.spec.name: Grader(
                task, executor.host, judges, sandbox_config, self.environments.get(task.spec.name)
            )
            for task in tasks
        }
        self.images = {
            task.spec.name: TaskImages(
                task.images, set(hashes_of(task.splits["train"] if task.images else ()))
            )
            for task in tasks
        }
        self.approver = Approver(settings, None)
        # The pool limits the items in flight. At twice the call slots, a request is ready whenever one is free.
        self.pool = asyncio.Semaphore(2 * settings.model.concurrency)
        if settings.harbor.environment:
            self.pool = asyncio.Semaphore(settings.harbor.concurrency)  # Each item may hold a container.
        self.halted: Exception | None = None
        """Once set, no further item starts. Those under way finish, so no paid reply is thrown away."""

    def halt(self, error: Exception) -> None:
        """Start no further items, unless the error concerns only one outsized call."""
        if not self.halted and not isinstance(error, TooExpensive):
            self.halted = error

    def with_calls(self, calls: CallStore) -> "Evaluator":
        """Return an evaluator with the same pool and graders, and other recorded replies."""
        other = copy.copy(self)
        other.calls = calls
        return other

    async def close(self) -> None:
        for environment in self.environments.values():
            environment.close()
        await asyncio.gather(*(grader.close() for grader in self.graders.values()))
