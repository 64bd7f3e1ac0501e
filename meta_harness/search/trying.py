"""Lets a proposer try a draft on train rows before it is submitted."""

import asyncio
from collections.abc import Mapping, Sequence
from math import inf
from statistics import fmean

from meta_harness.archive.narrative import as_text, gist
from meta_harness.archive.trace import read_attempts
from meta_harness.evaluation.evaluation import Evaluation
from meta_harness.evaluation.session import Session
from meta_harness.records.base import digest_files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import Outage
from meta_harness.records.events import Event, Failed, Scored
from meta_harness.records.task import Task
from meta_harness.search.screening import forbidden_change, syntax_problem
from meta_harness.stats.metric import Metric
from meta_harness.workers.executor import all_of

ONLINE_BATCHES = 2
PASSAGE = 1200
SHOWN = 3


async def try_draft(session: Session, draft: Proposal, count: int) -> str:
    if (
        reason := draft.problem
        or syntax_problem(draft.files)
        or forbidden_change(session.archive, draft.files)
    ):
        return f"Invalid: {reason}."
    if reason := await asyncio.to_thread(session.scan.memorised, draft.files):
        return f"This would be flagged: {reason}"
    reports = await all_of(_try_on(session, task, draft, count) for task in session.archive.tasks)
    figures, details = zip(*reports, strict=True)
    reminder = (
        ""
        if draft.hypothesis
        else "It can be scored as it is, but please state its hypothesis in proposal.md."
    )
    return "\n\n".join(filter(None, ["\n".join(figures), *details, reminder]))


async def _try_on(session: Session, task: Task, draft: Proposal, count: int) -> tuple[str, str]:
    """A line of figures, and then what happened on the worst rows."""
    name, train = task.spec.name, task.splits["train"]
    count = min(count, (len(train) + 1) // 2)
    items, taught = train[:count], train[count:]
    if task.spec.learning == "online":
        taught = taught[: ONLINE_BATCHES * task.spec.batch_size]
    trace = session.archive.tryout_trace(f"{digest_files(draft.files)[:16]}-{count}-{name}")
    evaluation = Evaluation(
        session.evaluator, task, draft.files, session.clients["model"], trace, train=taught
    )
    try:
        fault = await evaluation.learned(0)
        scores = [] if fault else await all_of(evaluation.score(item, 0) for item in items)
    finally:
        await evaluation.close()
    if outages := [event for event in evaluation.unscored if event.fault == "provider"]:
        raise Outage(outages[0].reason)
    attempts, raw = read_attempts(trace), session.settings.feedback == "traces"
    if fault:
        failures = [
            _account_of(events, raw)
            for events in attempts.values()
            if any(isinstance(e, Failed) for e in events)
        ]
        return f"{name}: it could not load and learn.", "\n".join(failures[-1:])
    done = {scored.item: scored for scored in scores if scored}
    head = f"{name}: having learned {len(taught)} train rows, {_figures(done, session.archive.metric)}."

    def standing(item: str) -> tuple[bool, float]:
        return (
            (not done[item].failure, task.spec.direction.oriented(done[item].score))
            if item in done
            else (False, -inf)
        )

    worst = sorted((item.id for item in items), key=standing)[:SHOWN]
    shown = [f"== {name}/{item}\n{told}" for item in worst if (told := _account_of(attempts[item, 0], raw))]
    if shown and len(items) > SHOWN:
        shown.insert(0, f"The worst rows of {name}:")
    return head, "\n\n".join(shown)


def _figures(done: Mapping[str, Scored], metric: Metric) -> str:
    if not done:
        return "it could be scored on no other"
    score, tokens = metric.trial_score(list(done.values())), fmean(s.used.tokens for s in done.values())
    return f"it scored {score:.3f} on {len(done)} others, with {tokens:.0f} tokens per item"


def _account_of(events: Sequence[Event], raw: bool) -> str:
    """An item as text. Unless `raw`, it gives only an error's kind and place, since its words can quote a call."""
    if raw:
        return as_text(events, PASSAGE)
    for event in events:
        if isinstance(event, Failed):
            return f"failed: {gist(event)}"
    return "" if isinstance(events[-1], Scored) else "unscored"
