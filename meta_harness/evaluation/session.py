"""The wired parts of a sweep that is open for writing, and how they run candidates through a stage."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from meta_harness.archive.trace import TraceWriter
from meta_harness.archive.writer import Writer
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.evaluation.judging_costs import JudgingCosts
from meta_harness.evaluation.run import CandidateRun
from meta_harness.leakage.scan import Scan
from meta_harness.models.clients import ModelClients, StandIn
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import CapReached
from meta_harness.records.progress import Progress
from meta_harness.records.settings import Settings
from meta_harness.records.stage import Stage
from meta_harness.stats.racing import item_order
from meta_harness.workers.executor import SandboxConfig, gather_all


@dataclass(frozen=True)
class Session:
    archive: Writer
    sandbox_config: SandboxConfig
    evaluator: Evaluator
    ledger: Ledger
    clients: ModelClients[MeteredClient]
    progress: Progress

    def __post_init__(self) -> None:
        if any(candidate.items > candidate.failed for candidate in self.archive.candidates()):
            for grader in self.evaluator.graders.values():
                grader.has_worked()

    @property
    def settings(self) -> Settings:
        return self.evaluator.settings

    @cached_property
    def judging(self) -> JudgingCosts:
        return JudgingCosts(self.archive)

    @cached_property
    def scan(self) -> Scan:
        return Scan(self.archive.tasks)

    def run(self, candidate: Candidate, stage: Stage, stand_in: StandIn | None = None) -> CandidateRun:
        return CandidateRun(self.evaluator, self.archive, candidate, stage, stand_in, self.progress)

    @contextmanager
    def recorder(self, trace: Path, item: str) -> Iterator[CallRecorder]:
        """Record calls made outside an item, such as summaries. A replayed call is not written twice."""
        with closing(TraceWriter(trace)) as writer:
            recorder = CallRecorder(self.evaluator.calls, writer, None, item, 0, quiet=True)
            recorder.retry_rejected = True
            yield recorder

    @asynccontextmanager
    async def spending(self, keep_back: Spend | None = None, time_share: float = 1) -> AsyncIterator[None]:
        """Work in this block leaves `keep_back` unspent, and ends when `time_share` of the time has gone."""
        self.ledger.kept_back = keep_back or Spend()
        seconds = self.settings.budget.seconds
        left = None if seconds is None else seconds * time_share - self.ledger.elapsed()
        out_of_time = CapReached(f"budget.seconds={seconds or 0:g}")
        if left is not None and left <= 0:
            raise out_of_time
        try:
            async with asyncio.timeout(left) as deadline:
                yield
        except TimeoutError:
            if deadline.expired():
                raise out_of_time from None
            raise
        finally:
            if isinstance(self.evaluator.halted, CapReached):
                self.evaluator.halted = None


async def run_stage(
    session: Session, candidates: Sequence[Candidate], stage: Stage, stand_in: StandIn | None = None
) -> None:
    """Score item by item in a shuffled order, so that whatever a cap leaves is still a paired random sample.

    An unscored item ends the run, to be tried again on resume. If it fails again, the other items stand.
    """
    order = item_order(
        [len(stage.items_of(task)) for task in session.archive.tasks], session.settings.seed, 0
    )
    async with AsyncExitStack() as stack:
        runs = [
            await stack.enter_async_context(session.run(candidate, stage, stand_in))
            for candidate in candidates
        ]
        await gather_all(run.learn() for run in runs if not run.table.complete)
        await gather_all(run.score(number) for number in order for run in runs)
    for run in runs:
        # A user's scorer may never have met an empty answer. That costs the control, and not the verdict.
        is_excused = stage.name == "blank" and all(event.fault == "scorer" for event in run.unscored)
        if run.unscored and not run.stuck and not is_excused:
            raise run.outage()
