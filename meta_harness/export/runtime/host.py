"""The host's side of an export: learning is answered from the recipe, and problems by the model."""

import time
from functools import partial
from pathlib import Path

from meta_harness.archive.files import read_folder
from meta_harness.archive.recording import Recording
from meta_harness.archive.reply_cache import Outcome
from meta_harness.archive.trace import TraceWriter
from meta_harness.evaluation.model_requests import answer_harness
from meta_harness.export.runtime.recipe import TRIAL, Course, Recipe
from meta_harness.export.runtime.tools import Toolbox
from meta_harness.models.base import Provider
from meta_harness.models.clients import ModelClient, ModelClients
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.base import Json
from meta_harness.records.errors import ProviderDown
from meta_harness.records.events import Answered, Event, Start
from meta_harness.records.resource import Resource
from meta_harness.records.settings import Budget
from meta_harness.sandbox.none import NoSandbox
from meta_harness.workers.executor import Job, SandboxConfig
from meta_harness.workers.local import LocalExecutor
from meta_harness.workers.program import Program


class Untraced(TraceWriter):
    def __init__(self) -> None:
        super().__init__(Path())

    def write(self, event: Event) -> int:
        return 0


class Host:
    def __init__(
        self,
        folder: Path,
        recipe: Recipe,
        course: Course,
        model: Provider,
        toolbox: Toolbox,
        trace: TraceWriter,
        scratch: Path,
        embedder: Provider | None,
        python: str | None,
    ) -> None:
        self._embedder = embedder
        self._python = python
        self._recipe = recipe
        self._course = course
        self._model = model
        self._toolbox = toolbox
        self._trace = trace
        self._began = time.monotonic()
        self._metered = self._new_meters()
        executor = LocalExecutor(
            SandboxConfig(NoSandbox(), scratch, (), recipe.limits, read_folder(folder / "blocks"))
        )
        hash_seed = self._recorder("load", {}).seed(recipe.seed)
        resources = [
            Resource(name, hash, folder / "resources" / hash) for name, hash in course.resources.items()
        ]
        self._program = Program(executor, read_folder(folder / "harness"), hash_seed, resources)

    async def learn(self) -> None:
        """Raises NotRecorded if the harness asks anything that it did not ask in the sweep."""
        loading = {
            "folder": "",
            "task": self._course.task,
            "tools": self._toolbox.declared,
            "python": self._python,
        }
        await self._step("load", "harness", loading)
        for lesson in self._course.lessons:
            await self._step(lesson.name, "learn", {"examples": lesson.examples})

    async def _step(self, name: str, method: str, arguments: Json) -> None:
        def job(quiet: bool) -> Job:
            recorder = self._recorder(name, self._course.replies, quiet)
            offline = ModelClients.offline(self._recipe.models())
            return self._job(recorder, offline, method, arguments, "learn")

        await self._program.prepare(job(False), partial(job, True))

    async def solve(self, problem: str, item: str) -> str:
        metered = self._metered

        def begin() -> Job:
            recorder = self._recorder(item, {})
            recorder.write(Start(input=problem))
            return self._job(recorder, metered, "solve", {"problem": problem}, "item")

        try:
            answer = str(await self._program.run(begin))
        except ProviderDown:
            # A meter stays down, which suits a sweep. A service has to outlast an outage.
            self._metered = self._new_meters()
            raise
        self._recorder(item, {}).write(Answered(answer=answer))
        return answer

    def _new_meters(self) -> ModelClients[ModelClient]:
        ledger = Ledger(Budget(usd=None), {}, 0, lambda total: None)

        providers = {"model": self._model, "embedding": self._embedder}
        record = self._recorder("probe", {}).write
        return ModelClients(
            {
                key: MeteredClient(providers[key] or self._model, settings, "harness", ledger, record)
                for key, settings in self._recipe.models().items()
            }
        )

    def _recorder(self, name: str, replies: dict[str, Outcome], quiet: bool = False) -> CallRecorder:
        calls = CallStore(Recording(replies.values()), lambda: time.monotonic() - self._began)
        return CallRecorder(calls, self._trace, self._course.hash, name, TRIAL, quiet=quiet)

    def _job(
        self,
        recorder: CallRecorder,
        models: ModelClients[ModelClient],
        method: str,
        arguments: Json,
        limit: str,
    ) -> Job:
        async def answer(message: Json) -> Json:
            if message.get("op") == "gave_up":  # Nothing is scored here, so its own deadline holds.
                return {}
            if message.get("op") == "tool":
                solving = method == "solve"
                return {
                    "result": await self._toolbox.call(message)
                    if solving
                    else "Error: tools work only in solve."
                }
            return await answer_harness(recorder, models, message)

        return Job(method, arguments, recorder.seed(self._recipe.seed), limit, answer, recorder.note)

    async def close(self) -> None:
        try:
            await self._program.close()
        finally:
            await self._model.close()
            if self._embedder:
                await self._embedder.close()
            self._trace.close()
