"""One harness on one task: it learns once for each trial, then answers items, and each answer is graded."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from meta_harness.archive.trace import Slot, TraceWriter, read_events, read_scores
from meta_harness.evaluation.actions import Actions
from meta_harness.evaluation.bench import Bench
from meta_harness.evaluation.earlier_grades import EarlierGrades
from meta_harness.evaluation.environment import EnvironmentFault
from meta_harness.evaluation.episode import Episode, Toolset
from meta_harness.evaluation.executor import Fault, Job, Json, NodeLost, despite_losses
from meta_harness.evaluation.gathering import all_of
from meta_harness.evaluation.lines import Frozen, Line
from meta_harness.evaluation.model_requests import answer_harness
from meta_harness.evaluation.program import Program
from meta_harness.evaluation.scope import Scope
from meta_harness.evaluation.scorers.base import AnswerGrader, ScorerFault
from meta_harness.records.base import Files
from meta_harness.records.errors import MetaHarnessError, Outage
from meta_harness.records.events import Answered, Learned, Scored, Start, Unscored
from meta_harness.records.lessons import example, lessons
from meta_harness.records.scorer_versions import current_version
from meta_harness.records.task import Grade, Item, Task

BLAMED: dict[type[Exception], str] = {
    ScorerFault: "scorer",
    EnvironmentFault: "environment",
    NodeLost: "environment",
}


class Evaluation:
    """Items that the trace has already scored are not run again. Nor are the `settled` ones, whose outcome is
    copied: kills, since running out of time or memory depends on the machine, and the train items that the
    search answered. A replay also passes the recorded `actions`, and then no tool runs.
    An answer that another version of the scorer graded is graded again.
    """

    def __init__(
        self,
        bench: Bench,
        task: Task,
        files: Files,
        line: Line,
        trace: Path,
        *,
        settled: Mapping[Slot, Scored] | None = None,
        train: Sequence[Item] | None = None,
        actions: Actions | None = None,
        grader: AnswerGrader | None = None,
        starting: bool = False,
    ) -> None:
        self._train = task.splits["train"] if train is None else train
        recorded = read_scores(trace)
        self._earlier = EarlierGrades(task, trace, recorded, self._train)
        self.scores = {
            slot: scored for slot, scored in recorded.items() if slot not in self._earlier.outdated
        }
        self.unscored: list[Unscored] = []
        self.unscored_before = {event.item for event in read_events(trace, Unscored)}
        self._bench = bench
        self._task = task
        self._files = files
        self._starting = starting
        self._model = Frozen(line, bench.settings.model)
        self._trace = TraceWriter(trace)
        self._settled = settled or {}
        self._grader: AnswerGrader = grader or bench.graders[task.spec.name]
        self._toolset: Toolset | None = None
        if environments := bench.environments.get(task.spec.name):
            self._toolset = Toolset(task, environments, bench.approver, actions or Actions.read(trace))
        self._episodes: dict[Scope, Episode] = {}
        self._programs: dict[int, Program] = {}
        self._learning: dict[int, asyncio.Task[Fault | Unscored | None]] = {}

    async def learned(self, trial: int) -> Fault | Unscored | None:
        """Wait until the harness has learned, and say what stopped it if it could not."""
        if trial not in self._learning:
            self._learning[trial] = asyncio.create_task(self._learn(trial))
        return await asyncio.shield(self._learning[trial])

    async def score(self, item: Item, trial: int) -> Scored | None:
        """None if the item stays unscored, through the provider's fault or the scorer's."""
        if self._needs_running(item, trial) and self._earlier.can_regrade(item, trial):
            await self._regrade(item, trial)
        elif self._needs_running(item, trial):
            obstacle = await self.learned(trial)
            if not isinstance(obstacle, Unscored):
                await self._score(item, trial, obstacle)
        return self.scores.get((item.id, trial))

    async def _regrade(self, item: Item, trial: int) -> None:
        scope = self._scope(item.id, trial)
        try:
            async with self._bench.pool:
                await self._grader.load()
                scored = await self._earlier.regrade(self._grader, item, trial)
        except (Outage, ScorerFault, EnvironmentFault) as error:
            self._leave_unscored(scope, error)
            return
        scope.write(scored)
        self.scores[item.id, trial] = scored

    def _needs_running(self, item: Item, trial: int) -> bool:
        slot = (item.id, trial)
        if slot in self._settled and slot not in self.scores:
            self._scope(item.id, trial).write(self._settled[slot])
            self.scores[slot] = self._settled[slot]
        return slot not in self.scores

    async def _score(self, item: Item, trial: int, fault: Fault | None = None) -> None:
        async with self._bench.pool:
            if self._bench.halted:
                raise self._bench.halted.with_traceback(None)
            attempts: list[Scope] = []

            def begin() -> Job:
                attempts.append(self._scope(item.id, trial))
                attempts[-1].write(Start(input=item.input))
                if self._toolset:
                    self._episodes[attempts[-1]] = Episode(self._toolset, attempts[-1], item)
                return self._job(attempts[-1], "solve", {"problem": item.input}, "item")

            async def attempt() -> None:
                answer = await self._programs[trial].run(begin)
                await self._grade(item, attempts[-1], answer)

            try:
                await self._grader.load()
                if fault:
                    raise Fault(fault.event.kind, f"the harness could not load and learn: {fault}")
                await despite_losses(attempt)
            except Fault as failure:
                if not attempts:
                    begin()
                self._fail(item, attempts[-1], failure)
            except (Outage, ScorerFault, EnvironmentFault) as error:
                self._leave_unscored(attempts[-1] if attempts else self._scope(item.id, trial), error)
            except (MetaHarnessError, OSError) as error:
                self._bench.halt(error)
                raise
            finally:
                await all_of(self._episodes.pop(scope).close() for scope in attempts if self._toolset)

    async def _grade(self, item: Item, scope: Scope, answer: object) -> None:
        if not isinstance(answer, str):
            raise Fault("answer", "the answer is not text")
        scope.write(Answered(answer=answer))
        environment = await self._episodes[scope].environment() if self._toolset else None
        grade = await self._grader.grade(answer, item, scope.logs, environment, scope.trial)
        self._conclude(item, scope, grade, answer=answer)

    def _fail(self, item: Item, scope: Scope, fault: Fault) -> None:
        scope.write(fault.event)
        grade = Grade(score=self._task.spec.failed_score, feedback=fault.event.reason[:500])
        self._conclude(item, scope, grade, answer=None, failure=fault.event.kind)

    def _conclude(self, item: Item, scope: Scope, grade: Grade, **outcome: Any) -> None:
        counts = dict(sorted(scope.oddities.items()))
        slot: Json = {"item": item.id, "trial": scope.trial}
        outcome["scorer_version"] = current_version(self._task.spec)
        if episode := self._episodes.get(scope):
            outcome |= {"steps": episode.steps, "interventions": episode.interventions}
        scored = Scored(
            **slot, **dict(grade), **outcome, target=item.target, used=scope.used, oddities=counts
        )
        scope.write(scored)
        self.scores[item.id, scope.trial] = scored

    def _leave_unscored(self, scope: Scope, error: Exception) -> Unscored:
        blamed: Any = BLAMED.get(type(error), "provider")
        unscored = Unscored(item=scope.item, fault=blamed, reason=str(error))
        scope.write(unscored)
        self.unscored.append(unscored)
        return unscored

    async def _learn(self, trial: int) -> Fault | Unscored | None:
        spec = self._task.spec
        await self._grader.load()
        hash_seed = self._scope("load", trial).seed(self._bench.settings.seed)
        self._programs[trial] = Program(self._bench.executor, self._files, hash_seed, self._task.resources)
        tools = await self._toolset.offer(self._scope("tools", trial)) if self._toolset else ()
        loading: Json = {
            "folder": "",
            "task": spec.for_harness,
            "tools": [tool.model_dump() for tool in tools],
        }
        loading["python"] = self._bench.settings.python
        try:
            if not await self._step("load", trial, "harness", loading):
                return None
            for name, rows in lessons(spec, self._train):
                examples = await all_of(self._example(item, trial) for item in rows)
                if not all(examples):
                    return self.unscored[-1]
                await self._step(name, trial, "learn", {"examples": examples})
        except Fault as fault:
            return fault
        except Outage as outage:
            return self._leave_unscored(self._scope("learn", trial), outage)
        return None

    async def _example(self, item: Item, trial: int) -> Json | None:
        if self._task.spec.learning == "offline":
            return example(item)
        if self._needs_running(item, trial):
            await self._score(item, trial)
        scored = self.scores.get((item.id, trial))
        return example(item, scored) if scored else None

    async def _step(self, name: str, trial: int, method: str, arguments: Json) -> Any:
        return await despite_losses(lambda: self._try_step(name, trial, method, arguments))

    async def _try_step(self, name: str, trial: int, method: str, arguments: Json) -> Any:
        def job(scope: Scope) -> Job:
            return self._job(scope, method, arguments, "learn")

        scope = self._scope(name, trial)
        scope.write(Start())
        try:
            value = await self._programs[trial].prepare(
                job(scope), lambda: job(self._scope(name, trial, True))
            )
        except Fault as fault:
            scope.write(fault.event)
            scope.write(Learned(used=scope.used))
            raise
        scope.write(Learned(used=scope.used))
        return value

    def _scope(self, name: str, trial: int, quiet: bool = False) -> Scope:
        """An item's id names its split, so the task's namespace is all the place that a key needs."""
        return Scope(self._bench.calls, self._trace, self._task.call_namespace, name, trial, quiet=quiet)

    def _job(self, scope: Scope, method: str, arguments: Json, limit: str) -> Job:
        async def answer(message: Json) -> Json:
            if message.get("op") == "tool":
                episode = self._episodes.get(scope)
                return {
                    "result": await episode.call(message) if episode else "Error: tools work only in solve."
                }
            return await answer_harness(
                scope, self._model, self._bench.embedding, message, starting=self._starting
            )

        return Job(method, arguments, scope.seed(self._bench.settings.seed), limit, answer, scope.note)

    async def close(self) -> None:
        for learning in self._learning.values():
            learning.cancel()
        await asyncio.gather(*self._learning.values(), return_exceptions=True)
        await asyncio.gather(*(program.close() for program in self._programs.values()))
        self._trace.close()
