"""`Evaluation`: one harness on one task. It learns once for each trial, then answers items, which are graded."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from meta_harness.archive.images import hashes_of
from meta_harness.archive.modes import with_modes
from meta_harness.archive.trace import Slot, TraceWriter, read_attempts, read_events, read_scores
from meta_harness.environments.base import Environment, EnvironmentFault, ProgramHost, RecordedEpisode
from meta_harness.environments.episode import Episode, ToolCallLog, ToolDispatcher
from meta_harness.environments.rerun import with_rerun
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.evaluation.harness_runner import LOAD_STEP, HarnessRunner, HostServices
from meta_harness.evaluation.uncached import UncachedRecorder
from meta_harness.gateway.history import EarlierRequests
from meta_harness.models.clients import StandIn
from meta_harness.models.image_access import ImageAccess
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.base import Files, Json
from meta_harness.records.errors import MetaHarnessError, Outage
from meta_harness.records.events import (
    WORKED_OUTSIDE,
    Answered,
    Event,
    Learned,
    Logged,
    Scored,
    Start,
    ToolUsed,
    Unscored,
)
from meta_harness.records.interaction import NO_INTERACTION, Interaction
from meta_harness.records.stage import example, lessons
from meta_harness.records.task import Grade, Item, Task
from meta_harness.runtime.messages import RUN_PROGRAM
from meta_harness.scorers.base import ScorerFault
from meta_harness.scorers.grading import AnswerGrader
from meta_harness.scorers.registry import current_version, scorer_for
from meta_harness.workers.executor import Fault, NodeLost, gather_all, retry_on_node_loss

T = TypeVar("T")
BLAMED: dict[type[Exception], str] = {
    ScorerFault: "scorer",
    EnvironmentFault: "environment",
    NodeLost: "environment",
}
"""Whose fault it is when an error leaves an item unscored. Any other is the provider's."""


class Evaluation:
    """Scores items on demand, and writes everything that happens to one trace.

    An item that the trace has already scored does not run again. If another version of the scorer graded it, its
    answer is graded again. The outcomes in `settled` are copied without running: items that were killed, since
    time and memory depend on the machine, and train items that the search has answered. A replay passes the
    recorded `actions` and `requests`, and then tools run only if the grade needs what they leave.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        task: Task,
        files: Files,
        trace: Path,
        *,
        settled: Mapping[Slot, Scored] | None = None,
        train: Sequence[Item] | None = None,
        actions: ToolCallLog | None = None,
        requests: EarlierRequests | None = None,
        grader: AnswerGrader | None = None,
        starting: bool = False,
        is_users_code: bool = False,
        stand_in: StandIn | None = None,
    ) -> None:
        self._train = task.splits["train"] if train is None else train
        recorded = read_scores(trace)
        self._earlier = EarlierGrades(task, trace, recorded, self._train)
        self.scores = {
            slot: scored for slot, scored in recorded.items() if slot not in self._earlier.outdated
        }
        self._requests = requests or EarlierRequests(trace, is_replay=False, done=self.scores.keys())
        self.unscored: list[Unscored] = []
        self.unscored_before = {event.item for event in read_events(trace, Unscored)}
        self._evaluator = evaluator
        self._task = task
        self._files = with_modes(files, task.spec.resource_modes)
        self._starting = starting
        self._is_users_code = is_users_code
        self._clients = evaluator.clients.standing_in(stand_in) if stand_in else evaluator.clients
        self._trace = TraceWriter(trace)
        self._settled = settled or {}
        self._grader: AnswerGrader = grader or evaluator.graders[task.spec.name]
        self._tools: ToolDispatcher | None = None
        if environment := evaluator.environments.get(task.spec.name):
            self._tools = ToolDispatcher(environment, evaluator.approver, actions or ToolCallLog.read(trace))
        self._episodes: dict[CallRecorder, Episode] = {}
        self._runners: dict[int, HarnessRunner] = {}
        """By trial."""
        self._learning: dict[int, asyncio.Task[Fault | Unscored | None]] = {}

    async def learned(self, trial: int) -> Fault | Unscored | None:
        """Wait until the harness has learned. Return what stopped it, if it could not."""
        if trial not in self._learning:
            self._learning[trial] = asyncio.create_task(self._learn(trial))
        return await asyncio.shield(self._learning[trial])

    async def score(self, item: Item, trial: int) -> Scored | None:
        """Return the item's score, or None if a fault that is not the harness's leaves it unscored."""
        slot = (item.id, trial)
        self._copy_settled(item, trial)
        if slot in self.scores:
            return self.scores[slot]
        if self._earlier.can_regrade(item, trial):
            await self._regrade(item, trial)
        else:
            obstacle = await self.learned(trial)
            if not isinstance(obstacle, Unscored):
                await self._run_item(item, trial, obstacle)
        return self.scores.get(slot)

    async def _regrade(self, item: Item, trial: int) -> None:
        recorder = self._recorder(item.id, trial)
        try:
            async with self._evaluator.pool:
                await self._grader.load()
                scored = await self._earlier.regrade(
                    self._grader, item, trial, self._evaluator.environments.get(self._task.spec.name)
                )
        except (Outage, ScorerFault, EnvironmentFault) as error:
            self._leave_unscored(recorder, error)
            return
        recorder.write(scored)
        self.scores[item.id, trial] = scored

    def _copy_settled(self, item: Item, trial: int) -> None:
        slot = (item.id, trial)
        if slot in self._settled and slot not in self.scores:
            self._recorder(item.id, trial).write(self._settled[slot])
            self.scores[slot] = self._settled[slot]

    async def _run_item(self, item: Item, trial: int, learning_fault: Fault | None = None) -> None:
        """Have the harness answer an item, and record a score, a failure, or why there is neither."""
        async with self._evaluator.pool:
            if self._evaluator.halted:
                raise self._evaluator.halted.with_traceback(None)
            attempts: list[CallRecorder] = []

            def begin_attempt() -> HostServices:
                recorder = self._recorder(item.id, trial)
                attempts.append(recorder)
                recorder.write(Start(input=item.input))
                if self._tools:
                    self._episodes[recorder] = Episode(
                        self._tools, recorder, item, self._program_host(recorder, item)
                    )
                return self._services(recorder, item)

            async def solve_and_grade() -> None:
                answer = await self._runners[trial].solve(item.input, begin_attempt)
                await self._grade(item, attempts[-1], answer)

            try:
                await self._grader.load()
                if learning_fault:
                    raise Fault(
                        learning_fault.event.kind, f"the harness could not load and learn: {learning_fault}"
                    )
                await retry_on_node_loss(solve_and_grade)
            except Fault as fault:
                if not attempts:
                    begin_attempt()
                self._fail(item, attempts[-1], fault)
            except (Outage, ScorerFault, EnvironmentFault) as error:
                self._leave_unscored(attempts[-1] if attempts else self._recorder(item.id, trial), error)
            except (MetaHarnessError, OSError) as error:
                self._evaluator.halt(error)
                raise
            finally:
                await gather_all(self._episodes.pop(recorder).close() for recorder in attempts if self._tools)

    async def _grade(self, item: Item, recorder: CallRecorder, answer: str) -> None:
        episode = self._episodes.get(recorder)
        if episode and episode.conversation:
            episode.conversation.finish()
        recorder.write(Answered(answer=answer))
        environment = await episode.environment() if episode else None
        interaction = episode.interaction() if episode else NO_INTERACTION
        if self._tools and isinstance(environment, RecordedEpisode):
            environment = with_rerun(environment, self._tools.environment, item, recorder.trial, interaction)
        grade = await self._grader.grade(
            answer, item, recorder.logs, environment, recorder.trial, interaction
        )
        self._record_score(item, recorder, self._with_advice(grade, recorder), answer=answer)

    def _with_advice(self, grade: Grade, recorder: CallRecorder) -> Grade:
        """Point out an agent that worked in the harness's own sandbox, where the item's files are not."""
        if not self._tools or not recorder.has_used_gateway or self._episodes[recorder].steps:
            return grade
        if not (advice := self._tools.environment.advice_if_unused()):
            return grade
        recorder.oddities[WORKED_OUTSIDE] += 1
        return grade.model_copy(update={"feedback": f"{grade.feedback} {advice}".strip()})

    def _fail(self, item: Item, recorder: CallRecorder, fault: Fault) -> None:
        recorder.write(fault.event)
        grade = Grade(score=self._task.spec.failed_score, feedback=fault.event.reason[:500])
        self._record_score(item, recorder, grade, answer=None, failure=fault.event.kind)

    def _record_score(self, item: Item, recorder: CallRecorder, grade: Grade, **outcome: Any) -> None:
        counts = dict(sorted(recorder.oddities.items()))
        slot: Json = {"item": item.id, "trial": recorder.trial}
        outcome["scorer_version"] = current_version(self._task.spec)
        if self._evaluator.settings.models or recorder.has_used_gateway:
            outcome["used_by_model"] = recorder.used_by_model
        if isinstance(recorder, UncachedRecorder):
            outcome["cache_discount"] = recorder.cache_discount
        if episode := self._episodes.get(recorder):
            outcome |= {"steps": episode.steps, "interventions": episode.interventions}
            if episode.conversation:
                outcome["used_by_user"] = episode.conversation.user.used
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
        spec, settings = self._task.spec, self._evaluator.settings
        await self._grader.load()
        runner = self._runners[trial] = HarnessRunner(
            self._evaluator.executor,
            self._files,
            self._task.resources,
            seed=settings.seed,
            trial=trial,
            is_scored=True,
        )
        tools = await self._tools.offer(self._recorder("tools", trial)) if self._tools else ()
        load = partial(runner.load, task=scorer_for(spec).task_info(), tools=tools, python=settings.python)
        try:
            can_learn = await self._run_step(LOAD_STEP, trial, load)
            if not can_learn:
                return None
            for name, rows in lessons(spec, self._train):
                found = await gather_all(self._example(item, trial) for item in rows)
                examples = [row for row in found if row]
                if len(examples) < len(rows):
                    return self.unscored[-1]
                await self._run_step(name, trial, partial(runner.learn, examples=examples))
        except Fault as fault:
            return fault
        except Outage as outage:
            return self._leave_unscored(self._recorder("learn", trial), outage)
        return None

    async def _example(self, item: Item, trial: int) -> Json | None:
        """Return a train row as `learn` gets it. Online learning answers it first: None if it stays unscored."""
        if self._task.spec.learning == "offline":
            return example(item)
        self._copy_settled(item, trial)
        if (item.id, trial) not in self.scores:
            await self._run_item(item, trial)
        scored = self.scores.get((item.id, trial))
        return example(item, scored) if scored else None

    async def _run_step(self, name: str, trial: int, step: Callable[[HostServices], Awaitable[T]]) -> T:
        """Run the loading of the harness, or one call of `learn`, and record its beginning and its end."""

        async def attempt() -> T:
            recorder = self._recorder(name, trial)
            recorder.write(Start())
            try:
                value = await step(self._services(recorder))
            except Fault as fault:
                recorder.write(fault.event)
                recorder.write(Learned(used=recorder.used))
                raise
            recorder.write(Learned(used=recorder.used))
            return value

        return await retry_on_node_loss(attempt)

    def _recorder(self, name: str, trial: int) -> CallRecorder:
        kind = UncachedRecorder if self._evaluator.settings.goal == "cheaper" else CallRecorder
        return kind(self._evaluator.calls, self._trace, self._task.run_hash, name, trial)

    def _services(self, recorder: CallRecorder, item: Item | None = None) -> HostServices:
        episode = self._episodes.get(recorder)
        call_tool = episode.call if episode else None
        own = (
            {found: self._task.images[found] for found in hashes_of([item])}
            if item and self._task.images
            else {}
        )
        images = ImageAccess(self._evaluator.images[self._task.spec.name], own)
        history = self._requests.of_harness((recorder.item, recorder.trial))
        conversation = episode.conversation if episode else None
        return HostServices(
            recorder,
            self._clients,
            call_tool,
            self._starting,
            self._is_users_code,
            images,
            history,
            conversation,
        )

    def _program_host(self, recorder: CallRecorder, item: Item) -> ProgramHost:
        history = self._requests.of_programs((item.id, recorder.trial))
        services = replace(self._services(recorder, item), history=history)
        return ProgramHost(self._files, self._task.resources, services.answer, lambda: recorder.used.calls)

    async def close(self) -> None:
        for learning in self._learning.values():
            learning.cancel()
        await asyncio.gather(*self._learning.values(), return_exceptions=True)
        await asyncio.gather(*(runner.close() for runner in self._runners.values()))
        self._trace.close()


def needs_live_environment(task: Task) -> bool:
    """Whether the scorer looks at something that a trace does not hold: a container, or files that tools left."""
    return not scorer_for(task.spec).can_regrade_from_trace(task)


class EarlierGrades:
    """Finds the answers in a trace that another version of the scorer graded, and grades them again.

    The grades of the `train` items stand, because in online learning the harness has learned from them.
    """

    def __init__(self, task: Task, trace: Path, scores: Mapping[Slot, Scored], train: Sequence[Item]) -> None:
        self._task = task
        self._trace = trace
        self._version = current_version(task.spec)
        learned_from = {item.id for item in train}
        self.outdated = {
            slot: scored
            for slot, scored in scores.items()
            if not scored.holds_for(self._version) and scored.item not in learned_from
        }

    def can_regrade(self, item: Item, trial: int) -> bool:
        """Whether the item has an outdated grade that can be renewed without running the harness."""
        if (item.id, trial) not in self.outdated or self._needs_live_environment:
            return False
        events = self._attempts[item.id, trial]
        return not any(isinstance(event, ToolUsed) and event.name == RUN_PROGRAM for event in events)

    async def regrade(
        self, grader: AnswerGrader, item: Item, trial: int, environment: Environment | None
    ) -> Scored:
        """Grade the recorded answer with today's scorer. The harness does not run."""
        earlier, events = self.outdated[item.id, trial], self._attempts[item.id, trial]
        assert earlier.answer is not None
        logs = sorted((event for event in events if isinstance(event, Logged)), key=lambda log: log.branch)
        interaction, episode = Interaction.of(events), None
        if environment:
            recorded = ToolCallLog(events, is_replay=True).episodes[item.id, trial]
            episode = with_rerun(recorded, environment, item, trial, interaction)
        grade = await grader.grade(earlier.answer, item, logs, episode, trial, interaction)
        return earlier.model_copy(update={**dict(grade), "scorer_version": self._version})

    @cached_property
    def _needs_live_environment(self) -> bool:
        return needs_live_environment(self._task)

    @cached_property
    def _attempts(self) -> dict[Slot, list[Event]]:
        return read_attempts(self._trace)
