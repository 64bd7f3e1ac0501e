"""One harness on one task: it learns once for each trial, then answers items, and each answer is graded."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from meta_harness.archive.trace import Slot, TraceWriter, read_events, read_scores
from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.episode import Episode, ToolDispatcher
from meta_harness.environments.tool_calls import ToolCallLog
from meta_harness.evaluation.earlier_grades import EarlierGrades
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.evaluation.model_requests import answer_harness
from meta_harness.models.clients import ModelClient
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.base import Files, Json
from meta_harness.records.errors import MetaHarnessError, Outage
from meta_harness.records.events import Answered, Learned, Scored, Start, Unscored
from meta_harness.records.lessons import example, lessons
from meta_harness.records.task import Grade, Item, Task
from meta_harness.scorers.base import ScorerFault
from meta_harness.scorers.grading import AnswerGrader
from meta_harness.scorers.registry import scorer_for
from meta_harness.scorers.versions import current_version
from meta_harness.workers.executor import Fault, Job, NodeLost, despite_losses
from meta_harness.workers.gathering import all_of
from meta_harness.workers.program import Program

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
        evaluator: Evaluator,
        task: Task,
        files: Files,
        client: ModelClient,
        trace: Path,
        *,
        settled: Mapping[Slot, Scored] | None = None,
        train: Sequence[Item] | None = None,
        actions: ToolCallLog | None = None,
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
        self._evaluator = evaluator
        self._task = task
        self._files = files
        self._starting = starting
        self._clients = evaluator.clients.replacing("model", client)
        self._trace = TraceWriter(trace)
        self._settled = settled or {}
        self._grader: AnswerGrader = grader or evaluator.graders[task.spec.name]
        self._toolset: ToolDispatcher | None = None
        if environment := evaluator.environments.get(task.spec.name):
            self._toolset = ToolDispatcher(
                environment, evaluator.approver, actions or ToolCallLog.read(trace)
            )
        self._episodes: dict[CallRecorder, Episode] = {}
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
        recorder = self._recorder(item.id, trial)
        try:
            async with self._evaluator.pool:
                await self._grader.load()
                scored = await self._earlier.regrade(self._grader, item, trial)
        except (Outage, ScorerFault, EnvironmentFault) as error:
            self._leave_unscored(recorder, error)
            return
        recorder.write(scored)
        self.scores[item.id, trial] = scored

    def _needs_running(self, item: Item, trial: int) -> bool:
        slot = (item.id, trial)
        if slot in self._settled and slot not in self.scores:
            self._recorder(item.id, trial).write(self._settled[slot])
            self.scores[slot] = self._settled[slot]
        return slot not in self.scores

    async def _score(self, item: Item, trial: int, fault: Fault | None = None) -> None:
        async with self._evaluator.pool:
            if self._evaluator.halted:
                raise self._evaluator.halted.with_traceback(None)
            attempts: list[CallRecorder] = []

            def begin() -> Job:
                attempts.append(self._recorder(item.id, trial))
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
                self._leave_unscored(attempts[-1] if attempts else self._recorder(item.id, trial), error)
            except (MetaHarnessError, OSError) as error:
                self._evaluator.halt(error)
                raise
            finally:
                await all_of(self._episodes.pop(recorder).close() for recorder in attempts if self._toolset)

    async def _grade(self, item: Item, recorder: CallRecorder, answer: object) -> None:
        if not isinstance(answer, str):
            raise Fault("answer", "the answer is not text")
        recorder.write(Answered(answer=answer))
        environment = await self._episodes[recorder].environment() if self._toolset else None
        grade = await self._grader.grade(answer, item, recorder.logs, environment, recorder.trial)
        self._conclude(item, recorder, grade, answer=answer)

    def _fail(self, item: Item, recorder: CallRecorder, fault: Fault) -> None:
        recorder.write(fault.event)
        grade = Grade(score=self._task.spec.failed_score, feedback=fault.event.reason[:500])
        self._conclude(item, recorder, grade, answer=None, failure=fault.event.kind)

    def _conclude(self, item: Item, recorder: CallRecorder, grade: Grade, **outcome: Any) -> None:
        counts = dict(sorted(recorder.oddities.items()))
        slot: Json = {"item": item.id, "trial": recorder.trial}
        outcome["scorer_version"] = current_version(self._task.spec)
        if episode := self._episodes.get(recorder):
            outcome |= {"steps": episode.steps, "interventions": episode.interventions}
        scored = Scored(
            **slot, **dict(grade), **outcome, target=item.target, used=recorder.used, oddities=counts
        )
        recorder.write(scored)
        self.scores[item.id, recorder.trial] = scored

    def _leave_unscored(self, recorder: CallRecorder, error: Exception) -> Unscored:
        blamed: Any = BLAMED.get(type(error), "provider")
        unscored = Unscored(item=recorder.item, fault=blamed, reason=str(error))
        recorder.write(unscored)
        self.unscored.append(unscored)
        return unscored

    async def _learn(self, trial: int) -> Fault | Unscored | None:
        spec = self._task.spec
        await self._grader.load()
        hash_seed = self._recorder("load", trial).seed(self._evaluator.settings.seed)
        self._programs[trial] = Program(
            self._evaluator.executor, self._files, hash_seed, self._task.resources
        )
        tools = await self._toolset.offer(self._recorder("tools", trial)) if self._toolset else ()
        loading: Json = {
            "folder": "",
            "task": scorer_for(spec).task_info(),
            "tools": [tool.model_dump() for tool in tools],
        }
        loading["python"] = self._evaluator.settings.python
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
            return self._leave_unscored(self._recorder("learn", trial), outage)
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
        def job(recorder: CallRecorder) -> Job:
            return self._job(recorder, method, arguments, "learn")

        recorder = self._recorder(name, trial)
        recorder.write(Start())
        try:
            value = await self._programs[trial].prepare(
                job(recorder), lambda: job(self._recorder(name, trial, True))
            )
        except Fault as fault:
            recorder.write(fault.event)
            recorder.write(Learned(used=recorder.used))
            raise
        recorder.write(Learned(used=recorder.used))
        return value

    def _recorder(self, name: str, trial: int, quiet: bool = False) -> CallRecorder:
        """An item's id names its split, so the task's namespace is all the place that a key needs."""
        return CallRecorder(self._evaluator.calls, self._trace, self._task.run_hash, name, trial, quiet=quiet)

    def _job(self, recorder: CallRecorder, method: str, arguments: Json, limit: str) -> Job:
        async def answer(message: Json) -> Json:
            if message.get("op") == "tool":
                episode = self._episodes.get(recorder)
                return {
                    "result": await episode.call(message) if episode else "Error: tools work only in solve."
                }
            return await answer_harness(recorder, self._clients, message, starting=self._starting)

        return Job(
            method, arguments, recorder.seed(self._evaluator.settings.seed), limit, answer, recorder.note
        )

    async def close(self) -> None:
        for learning in self._learning.values():
            learning.cancel()
        await asyncio.gather(*self._learning.values(), return_exceptions=True)
        await asyncio.gather(*(program.close() for program in self._programs.values()))
        self._trace.close()
