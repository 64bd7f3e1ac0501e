"""A limit on requests, counted in each of the ways that providers count."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    limit: int
    remaining: int
    reset: float
    """Seconds until the whole limit is free again."""
    wait: float
    """Seconds until the next request is allowed."""


class Limit:
    def __init__(self, requests, seconds=60.0, clock=time.monotonic):
        self.requests, self.seconds, self._clock = requests, seconds, clock
        self.admitted = []
        self.refusals = 0

    def ask(self):
        now = self._clock()
        allowed = self._room(now)[0] >= 1
        if allowed:
            self._admit(now)
        else:
            self.refusals += 1
        remaining, reset, wait = self._room(now)
        return Verdict(allowed, self.requests, math.floor(remaining), reset, wait)

    def _admit(self, now):
        self.admitted.append(now)

    def least_seconds(self, requests):
        """The time that this limit alone imposes between the first request and the last."""
        return (requests - 1) // self.requests * self.seconds


class TokenBucket(Limit):
    """It starts full and refills evenly, as at Anthropic and OpenAI."""

    _full_at = -math.inf

    def _room(self, now):
        each, reset = self.seconds / self.requests, max(self._full_at - now, 0)
        remaining = self.requests - reset / each + 1e-9
        return remaining, reset, max(1 - remaining, 0) * each

    def _admit(self, now):
        super()._admit(now)
        self._full_at = max(self._full_at, now) + self.seconds / self.requests

    def least_seconds(self, requests):
        return (requests - self.requests) * self.seconds / self.requests


class FixedWindow(Limit):
    """The count starts again each period, from the first request on."""

    def _room(self, now):
        first = self.admitted[0] if self.admitted else now
        start = now - (now - first) % self.seconds
        left = start + self.seconds - now
        return self.requests - sum(at >= start - 1e-9 for at in self.admitted), left, left


class SlidingWindow(Limit):
    """Each request counts for one period."""

    def _room(self, now):
        ends = [at + self.seconds - now for at in self.admitted if at + self.seconds > now] or [0]
        return self.requests - sum(end > 0 for end in ends), ends[-1], ends[0]
