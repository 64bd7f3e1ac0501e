"""Says how a replay's events differ from the recorded ones: in requests, tool calls, messages or outcome."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from meta_harness.archive.reply_cache import key_without_model
from meta_harness.archive.trace import Slot, whole_requests
from meta_harness.environments.episode import ToolCallLog
from meta_harness.records.base import to_json
from meta_harness.records.calls import Request
from meta_harness.records.events import (
    Asked,
    CallFailed,
    Event,
    Replied,
    Scored,
    Start,
    ToolAnswered,
    ToolUsed,
)
from meta_harness.records.interaction import Interaction
from meta_harness.records.stage import is_learning
from meta_harness.runtime.context import RAW_THREAD

NOT_REPRODUCIBLE = (
    ". If the trace is intact, the harness is not reproducible: it depends on the clock, on threads, "
    "on the version of a program, or (without bubblewrap) on the path of its own folder"
)


def differences(
    events: Sequence[Event], again: dict[Slot, list[Event]], unrecorded: str | None, actions: ToolCallLog
) -> Iterator[str]:
    """`events` are the recorded ones. `unrecorded` is the key of a request that had no reply to replay."""
    recorded: dict[Slot, list[Event]] = {}
    for event in events:
        recorded.setdefault((event.item, event.trial), []).append(event)
    # Learning comes first, since all that follows depends on it.
    for slot in sorted(again, key=lambda slot: (not is_learning(slot[0]), slot)):
        where = slot[0] + (f" (trial {slot[1]})" if slot[1] else "")
        before = recorded.get(slot, [])
        checks = (_request_difference, _tool_difference, _conversation_difference, _outcome_difference)
        if found := next(filter(None, (check(before, again[slot]) for check in checks)), None):
            if other := actions.episodes[slot].other_result:
                found += (
                    f". Also, {other}. If the trace is intact, the tools depend on the clock or on chance"
                )
            yield f"{where}: {found}"
    if unrecorded:
        yield f"a request has no recorded reply{NOT_REPRODUCIBLE}"


def _request_difference(before: Sequence[Event], now: Sequence[Event]) -> str | None:
    answered = {key_without_model(event.call) for event in now if isinstance(event, Replied | CallFailed)}
    written = _as_written(now)
    if written == _as_written(before) and answered.issuperset(written):
        return None  # Putting every request together again takes time in the square of the turns.
    old, new = (
        {key_without_model(key): r for key, r in whole_requests(events).items()} for events in (before, now)
    )
    unused = [request for key, request in old.items() if key not in new]
    for number, (key, request) in enumerate(new.items(), 1):
        if old.get(key) == request and key in answered:
            continue
        if (expected := old.get(key) or next(iter(unused), None)) in (None, request):
            return f"request {number} has no recorded reply{NOT_REPRODUCIBLE}"
        threads = any(isinstance(e, Asked) and e.branch.startswith(RAW_THREAD) for e in now)
        source = ", made from a raw thread," if threads else ""
        return f"request {number}{source} differs: {_contrast(expected, request)}{NOT_REPRODUCIBLE}"
    return None


def _as_written(events: Sequence[Event]) -> dict[str, object]:
    """Return the requests as the trace holds them, without the part of each call's id that names the model."""

    def written(event: Asked) -> object:
        repeats = event.repeats and {**dict(event.repeats), "call": key_without_model(event.repeats.call)}
        return event.request, key_without_model(event.continues), event.shared, repeats

    return {key_without_model(event.call): written(event) for event in events if isinstance(event, Asked)}


def _tool_difference(before: Sequence[Event], now: Sequence[Event]) -> str | None:
    answered = {event.id for event in before if isinstance(event, ToolAnswered)}
    for number, call in enumerate((event for event in now if isinstance(event, ToolUsed)), 1):
        if call.id not in answered:
            return f"tool call {number} has no recorded result: {call.name} {call.arguments!r:.200}"
    return None


def _conversation_difference(before: Sequence[Event], now: Sequence[Event]) -> str | None:
    """The user's replies are made again from its own recorded calls, so both sides are checked."""
    if not isinstance(now[0], Start):
        return None  # Its outcome was copied, and it did not run.
    last_start = max((n for n, event in enumerate(before) if isinstance(event, Start)), default=0)
    old, new = (Interaction.of(events).conversation for events in (before[last_start:], now))
    is_complete = isinstance(now[-1], Scored)
    for number, (was, is_now) in enumerate(zip_longest(old, new), 1):
        texts = [said.text if said else None for said in (was, is_now)]
        if texts[0] != texts[1] and (is_now or is_complete):
            return f"message {number} of the conversation was {texts[0]!r:.200}, and is now {texts[1]!r:.200}"
    return None


def _contrast(recorded: Request | None, now: Request) -> str:
    old, new = (to_json(r.model_dump(exclude_defaults=True) if r else None).decode() for r in (recorded, now))
    first_difference = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    start = max(first_difference - 30, 0)
    return f"recorded `{old[start : start + 90]}`, now `{new[start : start + 90]}`"


def _outcome_difference(before: Sequence[Event], now: Sequence[Event]) -> str | None:
    old = next((event for event in reversed(before) if isinstance(event, Scored)), None)
    new = now[-1]
    if not old:
        return None
    if not isinstance(new, Scored):
        return f"it was scored {old.score:g}, and now is not: {getattr(new, 'reason', 'it did not finish')}"
    for name in ("answer", "failure", "target", "score", "used", "used_by_user", "steps", "interventions"):
        if (was := getattr(old, name)) != (is_now := getattr(new, name)):
            label = {"used": "cost", "used_by_user": "user's cost"}.get(name, name)
            crash = f" ({new.feedback})" if new.failure else ""
            return f"the {label} was {was!r:.200}, and is now {is_now!r:.200}{crash}"
    return None
