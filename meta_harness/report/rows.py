"""A sweep as flat rows: one for each item and trial, or one for each reply."""

from collections.abc import Iterator
from pathlib import Path

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_events
from meta_harness.models.clients import sampling_identity
from meta_harness.records.base import Json
from meta_harness.records.calls import Usage
from meta_harness.records.events import Replied, Scored

ITEM_COLUMNS = (
    *("candidate", "task", "stage", "split", "item", "trial", "input", "target", "answer", "score"),
    *("failure", "feedback", "calls", "tokens", "usd"),
)
TOOL_COLUMNS = ("success", "steps", "interventions")
CALL_COLUMNS = (
    *("candidate", "task", "stage", "item", "trial", "call", "model", "text", "stop_reason", "reused"),
    *(*Usage.model_fields, "usd"),
)


def _traces(archive: Archive) -> Iterator[tuple[Json, Path]]:
    for candidate in archive.candidates():
        for stage in archive.stages(candidate):
            for task in archive.manifest.tasks:
                where = {"candidate": candidate.id, "task": task.name, "stage": stage}
                yield where, archive.trace(candidate, task.name, stage)


def item_rows(archive: Archive) -> Iterator[Json]:
    known = {
        (task.spec.name, item.id): {"split": split, "item": item.id, "input": item.input}
        for task in archive.tasks
        for split, items in task.splits.items()
        for item in items
    }
    for where, path in _traces(archive):
        # Where an answer has been graded twice, the row is the one behind the sweep's figures.
        events, version = list(read_events(path, Scored)), archive.manifest.scorer_versions[where["task"]]
        scores = {(event.item, event.trial): event for event in events}
        scores |= {(event.item, event.trial): event for event in events if event.holds_for(version)}
        for _, scored in sorted(scores.items()):
            used = {"calls": scored.used.calls, "tokens": scored.used.tokens, "usd": scored.used.dollars}
            row = {**dict(scored), **where, **known[where["task"], scored.item], **used}
            metrics = {f"metric_{name}": value for name, value in scored.metrics.items()}
            row["success"] = archive.item_direction.passes(scored.score)
            columns = ITEM_COLUMNS if scored.steps is None else ITEM_COLUMNS + TOOL_COLUMNS
            yield {column: row[column] for column in columns} | metrics


def model_names(archive: Archive) -> dict[str, str]:
    """A call's id starts with a hash of its model's settings. Return the models' names by that hash."""
    return {
        identity[:6]: model.name
        for model in archive.manifest.settings.all_models().values()
        for identity in (model.identity, sampling_identity(model.identity))
    }


def call_rows(archive: Archive) -> Iterator[Json]:
    archive.require_rows()
    places = {path: where for where, path in _traces(archive)}
    names = model_names(archive)
    for path in archive.all_traces():
        where = places.get(path, {"candidate": None, "task": None, "stage": archive.purpose_of(path)})
        for event in read_events(path, Replied):
            row = {
                **dict(event),
                **dict(event.reply),
                **dict(event.reply.usage),
                **where,
                "model": names.get(event.call.partition("-")[0]),
                "usd": event.cost.dollars,
            }
            yield {column: row[column] for column in CALL_COLUMNS}
