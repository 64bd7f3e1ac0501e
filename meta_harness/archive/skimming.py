"""Reads a few fields of a trace's events without building the events, which is many times as fast.

The report goes through every trace of a sweep with this: for the items' scores, the money and the time.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic_core import from_json

from meta_harness.archive.trace import LINE_START, Slot, read_events
from meta_harness.records.base import Json
from meta_harness.records.calls import Role, Spend
from meta_harness.records.events import Event

T = TypeVar("T")
Span = tuple[float, float]
"""A start and an end, in seconds that the sweep had been running."""
CALL_EVENTS = ("sent", "reply", "call_failed")
BUFFER_BYTES = 1 << 18


def _skim(path: Path, kinds: Sequence[str], derive: Callable[[list[Json]], T]) -> T:
    """Give `derive` the events of some kinds as plain JSON. A field that has its default may be missing."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return derive(_plain_events(path, kinds))
    # The full reader also takes half a surrogate pair or another layout, and names a damaged line.
    events: Iterable[Event] = read_events(path)
    return derive([event.model_dump() for event in events if event.event in kinds])


def _plain_events(path: Path, kinds: Sequence[str]) -> list[Json]:
    starts = tuple(LINE_START + kind.encode() + b'"' for kind in kinds)
    with path.open("rb", buffering=BUFFER_BYTES) as file:
        lines = [line for line in file if line.startswith(starts) or not line.startswith(LINE_START)]
    if lines and not lines[-1].endswith(b"\n"):
        lines.pop()  # It is still being written.
    events = from_json(b"[" + b",".join(lines) + b"]", allow_inf_nan=False, cache_strings="keys")
    return [event for event in events if event["event"] in kinds]


class ItemResult(NamedTuple):
    score: float
    answer: str | None
    failure: str | None


def skim_results(path: Path, scorer_version: int) -> dict[Slot, ItemResult]:
    """Return the same scores as `trace.read_scores`."""

    def derive(events: list[Json]) -> dict[Slot, ItemResult]:
        return {
            (event["item"], event["trial"]): ItemResult(
                float(event["score"]), event["answer"], event.get("failure")
            )
            for event in events
            if event["answer"] is None or event.get("scorer_version", 1) == scorer_version
        }

    return _skim(path, ["score"], derive)


class OpenCall(NamedTuple):
    """A call that was sent and has no outcome."""

    role: Role
    reserved: Spend
    at: float


@dataclass(frozen=True)
class TraceCharges:
    """The three parts add up to what the ledger charges for the trace."""

    answered: dict[tuple[Role, str], Spend]
    """By the role, and by the first part of the calls' ids, which stands for the model."""
    lost: list[OpenCall]
    """Calls that were sent again later, so their first reply never came."""
    waiting: list[OpenCall]
    """Calls that are in flight if the sweep is running, and lost if it is not."""


def skim_charges(path: Path) -> TraceCharges:
    return _skim(path, CALL_EVENTS, _charges)


def _charges(events: list[Json]) -> TraceCharges:
    waiting: dict[str, Json] = {}
    lost: list[Json] = []
    costs: dict[tuple[Role, str], list[Json]] = {}
    for event in events:
        call = event["call"]
        if event["event"] == "sent":
            if call in waiting:
                lost.append(waiting[call])
            waiting[call] = event
        elif call in waiting and not event.get("reused"):
            payer = waiting.pop(call)["role"], call.partition("-")[0]
            costs.setdefault(payer, []).append(event.get("cost", {}))
    return TraceCharges(
        answered={payer: _total(own) for payer, own in costs.items()},
        lost=list(map(_open_call, lost)),
        waiting=list(map(_open_call, waiting.values())),
    )


def _total(costs: list[Json]) -> Spend:
    return Spend(
        **{name: round(sum([cost.get(name, 0) for cost in costs]), 12) for name in Spend.model_fields}
    )


def _open_call(sent: Json) -> OpenCall:
    return OpenCall(sent["role"], Spend.model_validate(sent["reserved"]), float(sent["at"]))


def skim_spans(path: Path) -> list[Span]:
    """Return when the trace had an attempt under way or a call in flight. The spans do not overlap."""
    kinds = [*CALL_EVENTS, "start", "tool_result", "learned", "score", "unscored"]
    return _skim(path, kinds, _spans)


@dataclass
class _GrowingSpan:
    start: float
    end: float


def _spans(events: list[Json]) -> list[Span]:
    """An attempt that a kill interrupted ends with its last event, and not with the attempt that replaces it."""
    spans: list[_GrowingSpan] = []
    attempts: dict[Slot, _GrowingSpan] = {}
    calls: dict[str, _GrowingSpan] = {}
    for event in events:
        kind, at = event["event"], float(event["at"])
        slot = (event["item"], event["trial"])
        if kind == "start":
            attempts[slot] = _GrowingSpan(at, at)
            spans.append(attempts[slot])
        elif slot in attempts:
            attempts[slot].end = at
            if kind in ("learned", "score", "unscored"):
                del attempts[slot]
        elif kind == "sent":
            calls[event["call"]] = _GrowingSpan(at, at)
            spans.append(calls[event["call"]])
        elif span := calls.pop(event.get("call", ""), None):
            span.end = at
    return merged((span.start, span.end) for span in spans)


def merged(spans: Iterable[Span], gap: float = 0) -> list[Span]:
    """Join the spans that overlap, or lie at most `gap` seconds apart."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + gap:
            earlier_start, earlier_end = joined.pop()
            joined.append((earlier_start, max(earlier_end, end)))
        else:
            joined.append((start, end))
    return joined
