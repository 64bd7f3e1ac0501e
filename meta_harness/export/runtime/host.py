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
from meta_harness.models.clients import Frozen, Offline
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder, Calls
from meta_harness.records.base import Json
from meta_harness.records.errors import ProviderDown
from meta_harness.records.events import Answered, Event, Start
from meta_harness.records.resource import Resource
from meta_harness.records.settings import Budget, ModelSettings
from meta_harness.sandbox.none import NoSandbox
from meta_harness.workers.executor import Job, SandboxConfig
from meta_harness.workers.local import LocalExecutor
from meta_harness.workers.program import Program

Models = tuple[Frozen, Frozen | None]
"""The model, and the embedding model if there is one."""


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
            model, embedding = self._recipe.model, self._recipe.embedding
            offline = Frozen(Offline(), model), Frozen(Offline(), embedding) if embedding else None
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

    def _new_meters(self) -> Models:
        ledger = Ledger(Budget(usd=None), {}, 0, lambda total: None)

        def metered(model: Provider, settings: ModelSettings) -> Frozen:
            return Frozen(
                MeteredClient(model, settings, "harness", ledger, self._recorder("probe", {}).write), settings
            )

        embedding = self._recipe.embedding
        embedder = metered(self._embedder, embedding) if self._embedder and embedding else None
        return metered(self._model, self._recipe.model), embedder

    def _recorder(self, name: str, replies: dict[str, Outcome], quiet: bool = False) -> CallRecorder:
        calls = Calls(Recording(replies.values()), lambda: time.monotonic() - self._began)
        return CallRecorder(calls, self._trace, self._course.hash, name, TRIAL, quiet=quiet)

    def _job(self, recorder: CallRecorder, models: Models, method: str, arguments: Json, limit: str) -> Job:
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
            return await answer_harness(recorder, *models, message)

        return Job(method, arguments, recorder.seed(self._recipe.seed), limit, answer, recorder.note)

    async def close(self) -> None:
        try:
            await self._program.close()
        finally:
            await self._model.close()
            if self._embedder:
                await self._embedder.close()
            self._trace.close()
