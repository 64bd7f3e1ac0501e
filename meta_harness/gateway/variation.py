"""What differs between two runs of a program that does the same work: dates, timings and ids.

Each function says whether a text of this run counts as one that an earlier run sent.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")
_TIMING = re.compile(
    r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d\S*)?"
    r"|\b[A-Z][a-z]{2} [ \d]\d \d\d:\d\d\b"  # As in `ls -l`.
    r"|\b\d+:\d\d:\d\d(?:\.\d+)?"
    r"|\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b"
    r"|(?:wall_time_seconds|duration_ms|duration_seconds|original_token_count)\W+[\d.e-]+"
    r"|(?i:chunk.id)\W+[0-9a-f]+"  # Codex gives each output one, which no later command uses.
)
_ID = re.compile(r"\b(?:0x)?(?=[a-f-]*\d)[0-9a-f]{6}[0-9a-f-]*\b|\btmp[\w.]{6,}")
_MACHINE = re.compile(r"OS Version: .*|\d+ tokens left")


class Tolerance(NamedTuple):
    """How much a request may differ from an earlier one. Each function takes the earlier text, then the new one."""

    same_prompt: Callable[[str, str], bool]
    same_result: Callable[[str, str], bool]


def _same_but_for_dates(earlier: str, now: str) -> bool:
    return earlier == now or DATE.sub("", earlier) == DATE.sub("", now)


def _same_but_for_today(earlier: str, now: str) -> bool:
    """Any other date belongs to the question. Today is one of three dates, as the time zone is not known."""
    if earlier == now:
        return True
    today = {str(datetime.now(UTC).date() + timedelta(days)) for days in (-1, 0, 1)}
    if not any(date in now for date in today) or not _same_but_for_dates(earlier, now):
        return False
    pairs = zip(DATE.findall(earlier), DATE.findall(now), strict=False)
    return all(old == new or new in today for old, new in pairs)


def _same_on_any_machine(earlier: str, now: str) -> bool:
    return _same_but_for_today(_MACHINE.sub("", earlier), _MACHINE.sub("", now))


@lru_cache(maxsize=256)
def _without_timings(text: str) -> str:
    return _TIMING.sub("", text)


def _same_but_for_timings(earlier: str, now: str) -> bool:
    return earlier == now or _without_timings(earlier) == _without_timings(now)


def _same_but_for_timings_and_ids(earlier: str, now: str) -> bool:
    return earlier == now or _ID.sub("", _without_timings(earlier)) == _ID.sub("", _without_timings(now))


def _always_same(earlier: str, now: str) -> bool:
    return True


RESUMED_PROPOSER = Tolerance(_same_but_for_dates, _always_same)
RESUMED_ITEM = Tolerance(_same_but_for_today, _same_but_for_timings)
"""Ids have to be the same, since a recorded reply that names an old one would now fail, and be scored for that."""
REPLAYED_ITEM = Tolerance(_same_on_any_machine, _same_but_for_timings_and_ids)
REPLAYED_PROGRAM = Tolerance(_same_on_any_machine, _always_same)
"""As with an item's shell, what commands print is not compared. The tests check the files that they leave."""
