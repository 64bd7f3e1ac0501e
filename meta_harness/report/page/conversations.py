"""The documents that show traces: a page of a candidate's items, its learning, and a proposer's transcript."""

import math
from collections import Counter
from collections.abc import Sequence

from meta_harness.archive.narrative import call_text, narrate
from meta_harness.archive.trace import read_attempts, read_events
from meta_harness.records.calls import THINKING, Reply
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Event, Replied, Said, Scored, ToolAnswered, ToolUsed
from meta_harness.records.task import Item, Split, Task
from meta_harness.report.page.cache import CachedArchive, Document
from meta_harness.report.page.items import mark_of

PAGE_ITEMS = 50
"""Neighbouring prompts compress well together, and a page is still quick to fetch."""
Trials = dict[int, list[Event]]


def page_count(cached: CachedArchive, split: Split) -> int:
    return math.ceil(len(cached.items(split)) / PAGE_ITEMS)


def conversations(cached: CachedArchive, candidate: Candidate, split: Split, page: int) -> Document:
    """Return each trial's passages and its outcome, by item number."""
    attempts = _attempts(cached, candidate, split)
    items = list(enumerate(cached.items(split)))
    return {
        str(number): {
            "input": item.input,
            "target": item.target,
            "user": item.user,
            "trials": _trials(attempts.get((task.spec.name, item.id), {}), task, item),
        }
        for number, (task, item) in items[page * PAGE_ITEMS : (page + 1) * PAGE_ITEMS]
    }


def learning(cached: CachedArchive, candidate: Candidate) -> Document:
    """Return the steps before the first item, leaving out those in which nothing was said."""
    items = {(task.spec.name, item.id) for task, item in cached.items(cached.main_split)}
    tasks = {task.spec.name: task for task in cached.archive.tasks}
    steps = [
        {"task": task, "step": step, **trial}
        for (task, step), trials in _attempts(cached, candidate, cached.main_split).items()
        if (task, step) not in items
        for trial in _trials(trials, tasks[task], _train_row(tasks[task], step))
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


def _train_row(task: Task, step: str) -> Item:
    """In online learning a step can be a train row, which is scored. Any other step has no target."""
    return next((item for item in task.splits["train"] if item.id == step), Item(id=step, input=""))


def _trials(trials: Trials, task: Task, item: Item) -> list[Document]:
    documents = []
    for trial, events in sorted(trials.items()):
        document: Document = {"trial": trial, "passages": passages(events)}
        if scored := next((event for event in reversed(events) if isinstance(event, Scored)), None):
            # Every field that is set goes along, so that the page can list those that it has no place for.
            unwanted = {*Event.model_fields, "scorer_version"}
            document["outcome"] = scored.model_dump(exclude_defaults=True, exclude=unwanted)
            document["mark"] = mark_of([scored], task, item)
        if said := [event for event in events if isinstance(event, Said)]:
            document["dialogue"] = [{"role": message.role, "text": message.text} for message in said]
        documents.append(document)
    return documents


def passages(events: Sequence[Event]) -> list[Document]:
    """Return the narrative, with a reply's thinking and tool calls kept apart from its text.

    A tool call that a reply asked for is shown in that reply only. Its result names the tool.
    """
    replies = (event.reply for event in events if isinstance(event, Replied))
    results = (event for event in events if isinstance(event, ToolAnswered))
    tools = {event.id: event.name for event in events if isinstance(event, ToolUsed)}
    announced = Counter[str]()
    told: list[Document] = []
    for heading, text in narrate(events):
        if heading.startswith("model ("):
            reply = next(replies)
            announced = Counter(map(call_text, reply.tool_calls))
            told.append({"heading": heading, **_parts(reply)})
        elif heading == "tool call" and announced[text]:
            announced[text] -= 1
        elif heading == "tool result":
            told.append(_tool_result(next(results), tools))
        else:
            told.append({"heading": heading, "text": text})
    return told


def _tool_result(result: ToolAnswered, tools: dict[str, str]) -> Document:
    kind = "tool error" if result.failure or result.result.startswith("Error:") else "tool result"
    return {"heading": f"{kind} ({tools[result.id]})" if result.id in tools else kind, "text": result.result}


def _parts(reply: Reply) -> Document:
    thoughts = (block.get("thinking") for block in reply.blocks if block.get("type") in THINKING)
    parts = {
        "thinking": "\n".join(thought for thought in thoughts if isinstance(thought, str)),
        "calls": [{"name": call.name, "arguments": call.arguments} for call in reply.tool_calls],
    }
    return {"text": reply.text, **{name: part for name, part in parts.items() if part}}
