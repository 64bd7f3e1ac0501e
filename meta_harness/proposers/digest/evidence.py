"""Tells the two failures of an open-book task apart: the passage was not found, or it was misread."""

from collections.abc import Sequence

from meta_harness.archive.trace import whole_requests
from meta_harness.records.events import Event, Scored
from meta_harness.records.resource import PASSAGES
from meta_harness.records.task import TaskSpec

NOT_IN_A_PROMPT = "no prompt holds the target"


def is_open_book(spec: TaskSpec) -> bool:
    """With labels, a target need not be words of a passage."""
    return PASSAGES in spec.resources and not spec.labels


def lacks_target(scored: Scored, events: Sequence[Event]) -> bool:
    """Whether the harness answered an item, and asked its model without ever showing it the target."""
    requests = whole_requests(events).values()
    texts = (text for r in requests for text in (r.system, *(message.content for message in r.messages)))
    target = normalised(scored.target or "")
    if scored.failure or not requests or not target:
        return False
    return not any(target in normalised(text) for text in texts)


def normalised(text: str) -> str:
    return " ".join(text.split()).casefold()
