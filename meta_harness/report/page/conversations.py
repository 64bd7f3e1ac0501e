"""The documents that show traces: a page of a candidate's items, its learning, and a proposer's transcript."""

import math
from collections.abc import Sequence

from meta_harness.archive.narrative import narrate
from meta_harness.archive.score_table import numbered_items
from meta_harness.archive.trace import read_attempts, read_events
from meta_harness.records.calls import THINKING, Reply
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Event, Replied, Scored
from meta_harness.records.task import Split
from meta_harness.report.page.cache import CachedArchive, Document

PAGE_ITEMS = 50
"""Neighbouring prompts compress well together, and a page is still quick to fetch."""
Trials = dict[int, list[Event]]


def page_count(cached: CachedArchive, split: Split) -> int:
    return math.ceil(cached.archive.manifest.size(split) / PAGE_ITEMS)


def conversations(cached: CachedArchive, candidate: Candidate, split: Split, page: int) -> Document:
    """Return each trial's passages and its outcome, by item number."""
    attempts = _attempts(cached, candidate, split)
    items = list(enumerate(numbered_items(cached.archive.tasks, cached.stage(split))))
    return {
        str(number): {
            "input": item.input,
            "target": item.target,
            "trials": _trials(attempts.get((task.spec.name, item.id), {})),
        }
        for number, (task, item) in items[page * PAGE_ITEMS : (page + 1) * PAGE_ITEMS]
    }


def learning(cached: CachedArchive, candidate: Candidate) -> Document:
    """Return the steps before the first search item, leaving out those in which nothing was said."""
    items = {(t.spec.name, i.id) for t, i in numbered_items(cached.archive.tasks, cached.stage("search"))}
    steps = [
        {"task": task, "step": step, **trial}
        for (task, step), trials in _attempts(cached, candidate, "search").items()
        if (task, step) not in items
        for trial in _trials(trials)
    ]
    return {"steps": [step for step in steps if step["passages"]]}


def transcript(cached: CachedArchive, iteration: int) -> Document:
    return {"passages": passages(list(read_events(cached.archive.transcript(iteration))))}


def _attempts(cached: CachedArchive, candidate: Candidate, split: Split) -> dict[tuple[str, str], Trials]:
    paths = cached.traces(candidate, split)

    def read() -> dict[tuple[str, str], Trials]:
        found: dict[tuple[str, str], Trials] = {}
        for task, path in zip(cached.archive.manifest.tasks, paths, strict=True):
            for (item, trial), events in read_attempts(path).items():
                found.setdefault((task.name, item), {})[trial] = events
        return found

    return cached.events.recall((candidate.id, split), paths, read)


def _trials(trials: Trials) -> list[Document]:
    return [
        {"trial": trial, "passages": passages(events), "outcome": _outcome(events)}
        for trial, events in sorted(trials.items())
    ]


def _outcome(events: Sequence[Event]) -> Document | None:
    """Return every field that is set, so that the page can list those that it has no place for."""
    scored = next((event for event in reversed(events) if isinstance(event, Scored)), None)
    return scored.model_dump(exclude_defaults=True, exclude=set(Event.model_fields)) if scored else None


def passages(events: Sequence[Event]) -> list[Document]:
    """Return the narrative, with a reply's thinking and tool calls kept apart from its text."""
    replies = (event.reply for event in events if isinstance(event, Replied))
    told: list[Document] = []
    for heading, text in narrate(events):
        reply = next(replies, None) if heading.startswith("model (") else None
        told.append({"heading": heading, "text": text, **(_parts(reply) if reply else {})})
    return told


def _parts(reply: Reply) -> Document:
    thoughts = (block.get("thinking") for block in reply.blocks if block.get("type") in THINKING)
    parts = {
        "thinking": "\n".join(thought for thought in thoughts if isinstance(thought, str)),
        "calls": [{"name": call.name, "arguments": call.arguments} for call in reply.tool_calls],
    }
    return {"text": reply.text, **{name: part for name, part in parts.items() if part}}
