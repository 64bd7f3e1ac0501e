"""Collects all the text of a sweep that a published copy must not quote."""

from collections.abc import Iterator
from pathlib import Path

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_events
from meta_harness.leakage.quotes import Quotes
from meta_harness.records.base import from_json
from meta_harness.records.events import Event, Replied, Said, Scored, Start, ToolAnswered
from meta_harness.runtime.corpus import CORPUS
from meta_harness.runtime.images import TAG

ORDINARY_WORDS = "role user assistant content text type name true false none yes no pass fail error"
"""A harness needs such words, whatever a cell holds."""


def quotes_in(archive: Archive) -> Quotes:
    specs = [task.spec for task in archive.tasks]
    public = [text for spec in specs for text in (spec.name, spec.description, *spec.labels)]
    public += [candidate.id.partition("-")[0] for candidate in archive.candidates()]
    public.append(archive.manifest.settings.model_names)
    blocks = [content.decode(errors="replace") for content in archive.blocks().values()]
    return Quotes(_rows(archive), _replies(archive), public, [ORDINARY_WORDS, *blocks])


def _rows(archive: Archive) -> Iterator[str]:
    for task in archive.tasks:
        for item in (item for items in task.splits.values() for item in items):
            yield TAG.sub("", item.input)
            yield from (*item.right_answers, *item.choices, item.tests, item.user, *_cells(item.row))
    for trace in archive.earlier_traces():
        yield from _said(trace, Start, Scored)


def _cells(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _cells(part)
    elif value is not None and not isinstance(value, bool):
        yield TAG.sub("", str(value))


def _replies(archive: Archive) -> Iterator[str]:
    """Yield what models, tools and scorers said, and the long texts that harnesses could look things up in."""
    seen: set[int] = set()
    for trace in (*archive.harness_traces(), *archive.earlier_traces()):
        for text in _said(trace, Replied, ToolAnswered, Said, Scored):
            if hash(text) not in seen:
                seen.add(hash(text))
                yield text
    for task in archive.tasks:
        yield from (
            data.decode(errors="replace") for own in task.item_files.values() for data in own.values()
        )
        for resource in (resource for resource in task.resources if resource.name == CORPUS):
            with resource.path.open("rb") as lines:
                yield from (text for line in lines for text in _cells(from_json(line)))


def _said(trace: Path, *kinds: type[Event]) -> Iterator[str]:
    for event in read_events(trace, *kinds):
        match event:
            case Start():
                yield TAG.sub("", event.input)
            case Replied():
                yield event.reply.text
                yield from _cells([call.arguments for call in event.reply.tool_calls])
            case Said(role="user"):  # What the harness says is a reply, or else its own code's words.
                yield event.text
            case ToolAnswered():
                yield event.result
            case Scored():
                yield from filter(None, (event.answer, event.target, event.feedback))
