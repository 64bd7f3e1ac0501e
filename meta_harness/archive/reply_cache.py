"""Finds recorded replies again, and adds up the money and the time that a set of traces has used."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeGuard

from meta_harness.archive.trace import parse, read_events, read_located
from meta_harness.records.base import Record
from meta_harness.records.calls import Role, Spend
from meta_harness.records.events import CallFailed, Event, Paused, Replied, Scored, Sent

Outcome = Replied | CallFailed
TEMPORARY_DATABASE = ""
"""For this name, SQLite makes a file that it deletes when the connection is closed."""
SCHEMA = """
    pragma synchronous = off;
    create table if not exists traces (path blob primary key, stamp text, account text);
    create table if not exists calls (key text, trace integer, at integer, primary key (key, trace)) without rowid;
    create temp table fresh (key text primary key, path blob, at integer) without rowid;
"""
RECALL = """
    select path, at from fresh where key = ?1
    union all select path, at from calls join traces on traces.rowid = trace where key = ?1 limit 1
"""


class TraceTotals(Record):
    spent: dict[Role, Spend]
    elapsed: float


class ReplyCache:
    """An index of the replies in a set of traces. It is on disk, so memory does not grow with the sweep.

    With a `cache` file it outlasts the process, and only traces that have changed since are read again.
    """

    def __init__(self, traces: Iterable[Path], cache: Path | None = None) -> None:
        stamps = {bytes(path): _stamp(path) for path in traces}
        self._index = _cached_index(stamps, cache) or _index(stamps, TEMPORARY_DATABASE)
        rows = self._index.execute("select account from traces")
        totals = [TraceTotals.model_validate(json.loads(text)) for (text,) in rows]
        self.elapsed = max((trace.elapsed for trace in totals), default=0.0)
        self.spent = _by_role(charge for trace in totals for charge in trace.spent.items())

    def remember(self, key: str, path: Path, offset: int) -> None:
        self._index.execute("insert or replace into fresh values (?, ?, ?)", (key, bytes(path), offset))

    def recall(self, key: str) -> Outcome | None:
        if not (found := self._index.execute(RECALL, (key,)).fetchone()):
            return None
        path, offset = found
        with open(path, "rb") as file:
            file.seek(offset)
            event = parse(file.readline())
        assert isinstance(event, Replied | CallFailed) and event.call == key
        return event

    def close(self) -> None:
        self._index.close()


class Recording:
    """A fixed set of replies, for a replay or an export. It ignores which model gave them."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._outcomes = {key_without_model(event.call): event for event in events if is_reusable(event)}

    def recall(self, key: str) -> Outcome | None:
        return self._outcomes.get(key_without_model(key))

    def remember(self, key: str, path: Path, offset: int) -> None:
        """A recording does not grow."""


def key_without_model(key: str) -> str:
    """Return a call's id without its first part, which names the model."""
    return key.partition("-")[2]


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _cached_index(stamps: dict[bytes, str], cache: Path | None) -> sqlite3.Connection | None:
    """Open the cached index. If it cannot be used, delete it and return None."""
    if cache:
        with suppress(OSError, sqlite3.Error):
            cache.parent.mkdir(parents=True, exist_ok=True)
            return _index(stamps, cache)
        with suppress(OSError):
            cache.unlink()
    return None


def _index(stamps: dict[bytes, str], file: Path | str) -> sqlite3.Connection:
    index = sqlite3.connect(file)
    index.executescript(SCHEMA)
    known = dict(index.execute("select path, stamp from traces"))
    if stale := [(path,) for path, stamp in known.items() if stamps.get(path) != stamp]:
        index.executemany("delete from traces where path = ?", stale)
        index.execute("delete from calls where trace not in (select rowid from traces)")
    for path, stamp in stamps.items():
        if known.get(path) != stamp:
            totals, offsets = _scan(Path(os.fsdecode(path)))
            row = index.execute(
                "insert into traces values (?, ?, ?)", (path, stamp, totals.model_dump_json())
            )
            calls = ((key, row.lastrowid, offset) for key, offset in offsets.items())
            index.executemany("insert into calls values (?, ?, ?)", calls)
    index.commit()
    return index


def _scan(path: Path) -> tuple[TraceTotals, dict[str, int]]:
    """Return a trace's totals and the offset of each reply. A call with no outcome costs what it reserved."""
    unsettled: dict[str, Sent] = {}
    offsets: dict[str, int] = {}
    elapsed = 0.0
    charges: list[tuple[Role, Spend]] = []
    events: Iterator[tuple[int, Event]] = read_located(path, Sent, Replied, CallFailed, Scored, Paused)
    for offset, event in events:
        elapsed = max(elapsed, event.at)
        if isinstance(event, Sent):
            if lost := unsettled.get(event.call):
                charges.append((lost.role, lost.reserved))
            unsettled[event.call] = event
        elif isinstance(event, Replied | CallFailed):
            is_reused = isinstance(event, Replied) and event.reused
            if not is_reused and (sent := unsettled.pop(event.call, None)):
                charges.append((sent.role, event.cost))
            if is_reusable(event):
                offsets[event.call] = offset
    charges += [(lost.role, lost.reserved) for lost in unsettled.values()]
    return TraceTotals(spent=_by_role(charges), elapsed=elapsed), offsets


def _by_role(charges: Iterable[tuple[Role, Spend]]) -> dict[Role, Spend]:
    totals: dict[Role, Spend] = {}
    for role, cost in charges:
        totals[role] = totals.get(role, Spend()) + cost
    return totals


def read_outcomes(trace: Path) -> Iterator[Outcome]:
    """Yield the reply or the failure of each call in a trace."""
    return read_events(trace, Replied, CallFailed)


def is_reusable(event: Event) -> TypeGuard[Outcome]:
    """Whether this event answers the same call from now on. A rejection does, but an outage is tried again."""
    return isinstance(event, Replied) or (isinstance(event, CallFailed) and event.rejected)


def spent_in(traces: Iterable[Path]) -> dict[Role, Spend]:
    with closing(ReplyCache(traces)) as reply_cache:
        return reply_cache.spent
