"""Reads what a response's headers say about the account's rate limits, and about when to try again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from math import isfinite

from meta_harness.records.calls import RateLimit

HEADERS = (
    ("requests", "anthropic-ratelimit-requests-{}"),
    ("tokens", "anthropic-ratelimit-tokens-{}"),
    ("input tokens", "anthropic-ratelimit-input-tokens-{}"),
    ("output tokens", "anthropic-ratelimit-output-tokens-{}"),
    ("requests", "x-ratelimit-{}-requests"),
    ("tokens", "x-ratelimit-{}-tokens"),
    ("requests", "x-ratelimit-{}"),
)
"""Each unit with the pattern of its headers `limit`, `remaining` and `reset`."""
DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def rate_limits(headers: Mapping[str, str]) -> tuple[RateLimit, ...]:
    found = []
    for unit, pattern in HEADERS:
        with suppress(KeyError, ValueError):
            limit, remaining = (float(headers[pattern.format(name)]) for name in ("limit", "remaining"))
            reset = seconds_until(headers.get(pattern.format("reset"), ""))
            if limit > 0 and remaining >= 0:  # Azure says -1 where it does not know.
                found.append(RateLimit(unit=unit, limit=limit, remaining=remaining, reset=reset))
    return tuple(found)


def retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds that the provider asks us to wait, or 0."""
    milliseconds = headers.get("retry-after-ms", "0")
    return seconds_until(f"{milliseconds}ms") or seconds_until(headers.get("retry-after", ""))


def seconds_until(text: str) -> float:
    """Read seconds, a duration such as `6m0s`, a date, or a Unix time. Return 0 for anything else, or the past."""
    if text and not DURATION.sub("", text):
        return sum(float(count) * SECONDS[unit] for count, unit in DURATION.findall(text))
    with suppress(ValueError):
        number = float(text)
        if number > 1e9:  # No wait is that long, so it is a Unix time, in seconds or in milliseconds.
            number = (number / 1000 if number > 1e12 else number) - time.time()
        return max(0.0, number) if isfinite(number) else 0.0
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return max(0.0, parse(text).timestamp() - time.time())
    return 0.0
