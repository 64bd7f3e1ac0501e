"""One candidate up close: its source, what it changed, and its traces."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from meta_harness.archive.reader import Archive
from meta_harness.archive.source_diff import unified_diff
from meta_harness.archive.trace import read_attempts
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.events import Event, Scored
from meta_harness.records.stage import SEARCH, is_learning
from meta_harness.records.task import HIDDEN_SPLITS


class TracedItem(NamedTuple):
    """The events of one item in one trial."""

    task: str
    events: list[Event]


def diff_between(archive: Archive, first: str, second: str | None) -> dict[str, Any]:
    """Compare one candidate with its first parent, or the second of two candidates with the first."""
    new = archive.find(second or first)
    origin = first if second else next(iter(new.parents), None)
    old = archive.find(origin) if origin else None
    changes = unified_diff(archive.harness(old) if old else {}, archive.harness(new))
    return {"from": old.id if old else None, "to": new.id, "diff": changes}


def attempts(
    archive: Archive, reference: str, item: str | None, stage: str | None = None, *, wrong: bool = False
) -> list[TracedItem]:
    """List the learning steps, and then the items. `item` is an id, `task/id`, or an id's number."""
    archive.require_rows()
    task, _, name = (item or "").rpartition("/")
    split = name.partition("-")[0]
    stage = stage or (split if split in HIDDEN_SPLITS else SEARCH)
    found = list(_proposer(archive) if reference == "proposer" else _candidate(archive, reference, stage))
    chosen = [
        traced for traced in found if task in ("", traced.task) and _matches(traced.events[0].item, name)
    ]
    if item and not chosen:
        raise InputError(
            f"There is no item {item!r} in this trace. {suggestion(name, {e[0].item for _, e in found})}"
        )
    return [traced for traced in chosen if not wrong or _is_wrong(archive, traced.events[-1])]


def _is_wrong(archive: Archive, last: Event) -> bool:
    return isinstance(last, Scored) and not archive.item_direction.passes(last.score)


def _matches(item: str, wanted: str) -> bool:
    if wanted.isdecimal():
        return not is_learning(item) and int(item.rpartition("-")[2]) == int(wanted)
    return wanted in ("", item)


def _candidate(archive: Archive, reference: str, stage: str) -> Iterator[TracedItem]:
    candidate = archive.find(reference)
    if stage not in (stages := archive.stages(candidate)):
        known = (
            f"It has run on: {', '.join(stages)}."
            if stages
            else f"It is {candidate.status}: {candidate.reason}"
        )
        raise InputError(f"{candidate.id} has no {stage} trace. {known}")
    for task in archive.manifest.tasks:
        slots = read_attempts(archive.trace(candidate, task.name, stage))
        for slot in sorted(slots, key=lambda slot: (0,) if is_learning(slot[0]) else (1, slot)):
            yield TracedItem(task.name, slots[slot])


def _proposer(archive: Archive) -> Iterator[TracedItem]:
    for iteration in archive.begun_iterations():
        for events in read_attempts(archive.transcript(iteration)).values():
            yield TracedItem("proposer", events)
