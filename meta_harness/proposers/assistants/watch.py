"""Decides when a program has run for too long."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from meta_harness.proposers.assistants.transcript import MOST_CHARACTERS, Transcript
from meta_harness.proposers.limits import LimitReached
from meta_harness.records.settings import ProposerSettings
from meta_harness.sandbox.base import Process

POLL_SECONDS = 0.05
LINGER_SECONDS = 3


class Hung(Exception):
    """The program neither printed nor asked for anything."""


class Watchdog:
    def __init__(self, limits: ProposerSettings) -> None:
        self._limits = limits
        self._began = self._last_activity = time.monotonic()
        self._waiting = 0

    def note_activity(self) -> None:
        self._last_activity = time.monotonic()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """A program that waits for the host has not hung."""
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            self.note_activity()

    async def until_it_ends(self, process: Process, transcript: Transcript) -> int | None:
        """Its exit status, or None if it has said that it is done and still runs."""
        limits, done_at = self._limits, None
        while (status := process.popen.poll()) is None:
            now = time.monotonic()
            done_at = (done_at or now) if transcript.ending else None
            if done_at and now - done_at > LINGER_SECONDS:
                return None
            if transcript.full:
                raise LimitReached(f"the limit of {MOST_CHARACTERS >> 20} MB of output")
            if now - self._began > limits.seconds:
                raise LimitReached(f"proposer.seconds={limits.seconds:g}")
            if not (self._waiting or done_at) and now - self._last_activity > limits.idle_seconds:
                raise Hung(f"it hung, and was stopped after proposer.idle_seconds={limits.idle_seconds:g}")
            await asyncio.sleep(POLL_SECONDS)
        return status
