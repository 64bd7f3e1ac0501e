"""Replies that are given in advance, for a replay or an export."""

from collections.abc import Iterable
from pathlib import Path

from meta_harness.archive.reply_cache import Outcome, replays
from meta_harness.records.events import CallFailed, Event, Replied


class Recording:
    """Which model gave them does not matter here, so that part of a key is ignored."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        outcomes = (event for event in events if isinstance(event, Replied | CallFailed) and replays(event))
        self._outcomes = {bare_key(event.call): event for event in outcomes}

    def recall(self, key: str) -> Outcome | None:
        return self._outcomes.get(bare_key(key))

    def remember(self, key: str, path: Path, offset: int) -> None:
        """A recording learns nothing new."""


def bare_key(key: str) -> str:
    return key.partition("-")[2]
