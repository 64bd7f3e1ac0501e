"""Notices when code stops waiting for one of its own threads, which the host cannot see from outside."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def watch(report: Callable[[], None]) -> None:
    """Covers the timeouts of `concurrent.futures`, and asyncio's on a thread, which cancel its future."""
    wait, cancel = threading.Condition.wait, Future.cancel

    def watched_wait(condition: threading.Condition, timeout: float | None = None) -> bool:
        notified = wait(condition, timeout)
        if not notified and _for_a_future():
            report()
        return notified

    def watched_cancel(future: Future[Any]) -> bool:
        if future.running():
            report()
        return cancel(future)

    threading.Condition.wait = watched_wait  # type: ignore[method-assign, assignment]
    Future.cancel = watched_cancel  # type: ignore[method-assign, assignment]


def _for_a_future() -> bool:
    """Other waits that time out are mostly those of threads that poll."""
    waiter = sys._getframe(2)
    return any(f and f.f_globals.get("__name__") == Future.__module__ for f in (waiter, waiter.f_back))
