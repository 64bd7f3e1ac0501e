"""Lets a proposer try a draft before it hands it in: on train rows, or on its parent's recorded replies."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from meta_harness.archive.reply_cache import Recording, read_outcomes
from meta_harness.archive.search_results import search_table
from meta_harness.archive.trace import read_attempts, read_events
from meta_harness.archive.view import shows_traces
from meta_harness.environments.registry import environment_class
from meta_harness.evaluation.evaluation import Evaluation
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.evaluation.session import Session
from meta_harness.models.clients import ModelClients, NotRecorded
from meta_harness.models.recorder import CallStore
from meta_harness.proposers.tries import REPLAY, parent_of, rows_to_try, try_trace
from meta_harness.records.base import Files
from meta_harness.records.calls import Spend, in_words
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import Outage
from meta_harness.records.events import Replied, Scored
from meta_harness.records.plain import counted
from meta_harness.records.task import Item, Task
from meta_harness.scorers.registry import uses_judge
from meta_harness.search.screening import forbidden_change, syntax_problem
from meta_harness.search.try_report import TryOutcome, TryReport
from meta_harness.stats.metric import GradedItem
from meta_harness.workers.executor import gather_all

ONLINE_BATCHES = 2
ON_TRAIN_ROWS = "Try it on train rows instead."


async def check_draft(session: Session, draft: Proposal) -> str:
    """Say what is wrong with a draft, as far as that shows without running it."""
    reason = draft.problem or syntax_problem(draft.files) or forbidden_change(session.archive, draft.files)
    if reason:
        return f"Invalid: {reason}."
    reason = await asyncio.to_thread(session.scan.memorised, draft.files)
    return f"This would be flagged: {reason}" if reason else ""


async def try_draft(session: Session, draft: Proposal, count: int) -> str:
    """Run a draft and its parent on `count` train rows of each task, or with `REPLAY`, on recorded replies."""
    archive = session.archive
    if problem := await check_draft(session, draft):
        return problem
    parent = parent_of(archive, archive.candidates(), draft)
    if count != REPLAY:
        reports = await gather_all(
            _on_train_rows(session, task, draft, parent, count) for task in archive.tasks
        )
    elif parent and shows_traces(archive):
        reports = await gather_all(_replayed(session, task, draft, parent) for task in archive.tasks)
    else:
        return f"There are no recorded replies that you may use. {ON_TRAIN_ROWS}"
    figures, details = zip(*reports, strict=True)
    return "\n\n".join(filter(None, [*figures, *details]))


async def _on_train_rows(
    session: Session, task: Task, draft: Proposal, parent: Candidate | None, count: int
) -> tuple[str, str]:
    """Return the figures, and then what happened on single rows."""
    archive, name, train = session.archive, task.spec.name, task.splits["train"]
    items = train[: rows_to_try(task, count)]
    taught = train[len(items) :]
    if task.spec.learning == "online":
        taught = taught[: ONLINE_BATCHES * task.spec.batch_size]

    async def run(files: Files) -> TryOutcome:
        trace = try_trace(archive, files, count, name, parent)
        # Iterations in flight may try the same parent, and a trace has one writer at a time.
        async with session.evaluator.calls.lock(str(trace)):
            return await _run(session.evaluator, task, files, trace, items, taught)

    ours, *theirs = await gather_all(
        map(run, [draft.files, archive.harness(parent)] if parent else [draft.files])
    )
    report = TryReport(archive, ours, parent, theirs[0].rows if theirs else {})
    if not ours.has_learned:
        return f"{name}: it could not load and learn.", report.failure_in_learning()
    paid = sum((outcome.paid for outcome in theirs), ours.paid)
    cost = f"This try cost {in_words(paid)}." if paid.calls else "This try cost nothing."
    head = f"{name}: having learned {len(taught)} train rows, {report.score('others')}."
    return " ".join(filter(None, [head, report.against_parent(), report.learning(), cost])), report.details()


async def _replayed(session: Session, task: Task, draft: Proposal, parent: Candidate) -> tuple[str, str]:
    """No model can be reached, so an item on which the draft makes a new request is left out."""
    archive, name = session.archive, task.spec.name
    if uses_judge(task) or environment_class(task):
        refusal = f"{name} cannot be replayed for free, since it has a judge, tools or a user."
        return f"{refusal} {ON_TRAIN_ROWS}", ""
    rows = (row for row in search_table(archive, parent).rows.values() if row.task == name)
    theirs = {row.item.id: GradedItem(name, row.item, row.trials[:1]) for row in rows}
    recording = await asyncio.to_thread(Recording, read_outcomes(archive.trace(parent, name)))
    evaluator = session.evaluator.with_calls(CallStore(recording))
    evaluator.clients = ModelClients.offline(session.settings.all_models(), archive.manifest.named_models)
    trace, items = try_trace(archive, draft.files, REPLAY, name, parent), [r.item for r in theirs.values()]
    refusal = f"{name}: it makes requests that {parent.id} did not, so it cannot be replayed. {ON_TRAIN_ROWS}"
    try:
        async with session.evaluator.calls.lock(str(trace)):
            ours = await _run(evaluator, task, draft.files, trace, items, task.splits["train"])
    except NotRecorded:
        return refusal, ""
    report = TryReport(archive, ours, parent, theirs)
    if not ours.has_learned:
        return f"{name}: it could not load and learn.", report.failure_in_learning()
    if not ours.rows:
        return refusal, ""
    left_out = len(items) - len(ours.rows)
    sentences = [
        f"{name}: on recorded replies, at no cost, {report.score('search items')}.",
        report.against_parent(),
        f"That leaves out {counted(left_out, 'item')} with a new request or no grade." if left_out else "",
        "You could read these items, so expect a smaller gain on unseen ones.",
    ]
    return " ".join(filter(None, sentences)), report.details()


async def _run(
    evaluator: Evaluator, task: Task, files: Files, trace: Path, items: Sequence[Item], train: Sequence[Item]
) -> TryOutcome:
    paid_before = len(_payments(trace))
    evaluation = Evaluation(evaluator, task, files, trace, train=train)
    try:
        is_known = bool(items) and all((item.id, 0) in evaluation.scores for item in items)
        fault = None if is_known else await evaluation.learned(0)
        scores = [] if fault else await gather_all(_score(evaluation, item) for item in items)
    finally:
        await evaluation.close()
    if outages := [event for event in evaluation.unscored if event.fault == "provider"]:
        raise Outage(outages[0].reason)
    graded = (GradedItem(task.spec.name, i, (s,)) for i, s in zip(items, scores, strict=False) if s)
    return TryOutcome(
        task=task.spec.name,
        has_learned=not fault,
        items=[item.id for item in items],
        rows={row.item.id: row for row in graded},
        attempts=await asyncio.to_thread(read_attempts, trace),
        paid=sum(_payments(trace)[paid_before:], Spend()),
    )


async def _score(evaluation: Evaluation, item: Item) -> Scored | None:
    try:
        return await evaluation.score(item, 0)
    except NotRecorded:
        return None


def _payments(trace: Path) -> list[Spend]:
    return [event.cost for event in read_events(trace, Replied) if not event.reused]
