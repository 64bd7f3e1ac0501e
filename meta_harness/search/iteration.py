"""One iteration while it runs: what its proposer is given, and the drafts that it has handed in."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from meta_harness.archive.trace import TraceWriter, read_events
from meta_harness.archive.writer import Writer
from meta_harness.evaluation import plan
from meta_harness.evaluation.session import Session
from meta_harness.proposers.base import Assignment
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.base import digest_files
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.events import Event, Logged
from meta_harness.records.iteration import IterationStart
from meta_harness.records.plain import counted
from meta_harness.search.trying import check_draft, try_draft
from meta_harness.workers.executor import gather_all

Score = Callable[[Sequence[Candidate]], Coroutine[None, None, object]]
NEW_PROPOSER = "new proposer"
"""The name of the log entry in a transcript after which another proposer took over."""
LONGEST_HYPOTHESIS = 300


class Iteration:
    def __init__(
        self, session: Session, start: IterationStart, brief: str, workspace: Workspace, score: Score | None
    ) -> None:
        """`score` is called with the candidates that it adds. Without it, they stay unscored."""
        self.start = start
        self.number = start.number
        self.brief = brief
        self.workspace = workspace
        self.began = time.monotonic()
        self.proposed: float | None = None
        """When its proposer ended."""
        self._session = session
        self._archive = session.archive
        self._score = score
        self._scoring: list[asyncio.Task[object]] = []
        self._known = set(self._archive.candidate_ids())

    @contextmanager
    def assignment(self) -> Iterator[Assignment]:
        session, transcript = self._session, self._archive.transcript(self.number)
        seen = self.start.as_seen(self._archive.candidates())
        with session.recorder(transcript, f"iteration-{self.number}") as recorder:
            yield Assignment(
                iteration=self.number,
                brief=self.brief,
                workspace=self.workspace,
                archive=self._archive,
                ranked=self._archive.ranked(seen) + [c for c in seen if c.status != "scored"],
                sandbox_config=session.sandbox_config,
                recorder=recorder,
                earlier_events=_of_present_proposer(list(read_events(transcript))),
                meter=session.clients.get("proposer.model"),
                allowance=plan.allowance(session.settings),
                try_draft=partial(try_draft, session),
                check_draft=partial(check_draft, session),
                progress=session.progress,
                hand_in=self.hand_in,
                news=self._news,
            )

    def candidates(self) -> list[Candidate]:
        """Return the drafts that it has handed in, as they now stand in the archive."""
        return [c for c in self._archive.candidates() if c.iteration == self.number and not c.tuned]

    def hand_in(self, proposal: Proposal) -> Candidate:
        handed_in, most = self.candidates(), self._session.settings.proposals
        if same_name := next((c for c in handed_in if c.name == proposal.name), None):
            if same_name.source == digest_files(proposal.files):
                return same_name
            raise InputError(f"{proposal.name} has been handed in and cannot change. Use another name.")
        if len(handed_in) >= most:
            raise InputError(f"This iteration has already handed in its {counted(most, 'draft')}.")
        (candidate,) = self._archive.add_candidates([proposal], self.number)
        self._start_scoring([candidate])
        return candidate

    def remaining_drafts(self) -> list[Proposal]:
        """Return the drafts that the proposer wrote but did not hand in, as far as there is room for them."""
        names = {candidate.name for candidate in self.candidates()}
        most = self._session.settings.proposals
        drafts = [draft for draft in self.workspace.proposals(most + len(names)) if draft.name not in names]
        return drafts[: max(most - len(names), 0)]

    def finish(self, proposals: Sequence[Proposal]) -> None:
        """Add the last proposals and the notes to the archive."""
        self.proposed = time.monotonic()
        self._start_scoring(self._archive.add_batch(proposals, self.workspace.merged_notes(), self.number))

    async def scored(self) -> None:
        """Wait until all that it has handed in is scored, and raise what the scoring raised."""
        await gather_all(self._scoring)

    async def cancel_scoring(self) -> None:
        for task in self._scoring:
            task.cancel()
        await asyncio.gather(*self._scoring, return_exceptions=True)

    def activity(self) -> list[str]:
        """Say what it is working on, for the proposers of other iterations."""
        is_working = self.start.focus and self.proposed is None
        focus = [f"Iteration {self.number} is working on this: {self.start.focus}"] if is_working else []
        return focus + [_handed_in(candidate) for candidate in self.candidates()]

    def _start_scoring(self, candidates: Sequence[Candidate]) -> None:
        if candidates and self._score:
            self._scoring.append(asyncio.create_task(self._score(candidates)))

    def _news(self) -> str:
        new = [c for c in self._archive.candidates() if c.id not in self._known]
        self._known.update(candidate.id for candidate in new)
        return "\n".join(_handed_in(c) for c in new if c.iteration != self.number and not c.tuned)


def hand_over(archive: Writer) -> None:
    """Get interrupted iterations ready for another proposer. One that has handed in a draft ends with that."""
    manifest = archive.manifest
    earlier, present = manifest.earlier_proposers, manifest.settings.proposer.title
    numbers = {*archive.finished_iterations(), *(c.iteration for c in archive.candidates() if c.iteration)}
    starts = map(archive.iteration_start, numbers)
    has_proposed = any(start is None or start.proposer == present for start in starts)
    if has_proposed and earlier[-1:] != (present,):
        archive.change_manifest(manifest.model_copy(update={"earlier_proposers": (*earlier, present)}))
    for number in sorted({*archive.begun_iterations()} - {*archive.finished_iterations()}):
        if any(candidate.iteration == number for candidate in archive.candidates()):
            archive.add_batch([], None, number)
            continue
        archive.forget_start(number)
        if archive.transcript(number).exists():
            with closing(TraceWriter(archive.transcript(number))) as transcript:
                transcript.write(Logged(item=f"iteration-{number}", name=NEW_PROPOSER, data={}))


def _handed_in(candidate: Candidate) -> str:
    hypothesis = " ".join(candidate.hypothesis.split())[:LONGEST_HYPOTHESIS]
    return f"Iteration {candidate.iteration} has handed in {candidate.id}. {hypothesis}".rstrip()


def _of_present_proposer(events: list[Event]) -> list[Event]:
    changes = [
        n for n, event in enumerate(events) if isinstance(event, Logged) and event.name == NEW_PROPOSER
    ]
    return events[changes[-1] + 1 :] if changes else events
