"""The iterations that are in flight, and the rule for when there is room for another."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from types import TracebackType

from meta_harness.records.errors import CapReached
from meta_harness.records.progress import Progress
from meta_harness.search.iteration import Iteration

WORTH_WAITING = 0.1
"""A proposer waits for the scores of the one before it, if they take no more than this share of an iteration."""


class InFlight:
    """Runs iterations as tasks. If one fails, no other begins, and those under way finish first.

    At most `parallel` proposers are at work. As many again may have ended and be waiting for their scores.
    """

    def __init__(self, progress: Progress) -> None:
        self.parallel = 1
        """The search sets this once it knows what scoring costs."""
        self.scoring_seconds = 0.0
        """How long the latest scoring took, which is the guess at how long the next will."""
        self._progress = progress
        self._tasks: dict[Iteration, asyncio.Task[None]] = {}
        self._errors: list[BaseException] = []
        self._changed = asyncio.Event()

    @property
    def iterations(self) -> list[Iteration]:
        return list(self._tasks)

    @property
    def numbers(self) -> set[int]:
        return {iteration.number for iteration in self._tasks}

    def start(self, iteration: Iteration, work: Coroutine[None, None, object]) -> None:
        self._tasks[iteration] = asyncio.create_task(self._run(iteration, work))

    def wake(self) -> None:
        """Have `wait_for_room` look again, because a proposer has ended."""
        self._changed.set()

    async def wait_for_room(self, has_to_wait: Callable[[], bool]) -> None:
        """Return when another iteration can begin, or when none is in flight. Raise if one has failed."""
        while self._tasks and not self._errors and (not self._has_room() or has_to_wait()):
            self._changed.clear()
            patience = [left for left in map(self._patience, self._tasks) if left > 0]
            timer = asyncio.get_running_loop().call_later(min(patience, default=60), self.wake)
            await self._changed.wait()
            timer.cancel()
        if self._errors:
            raise self._errors[0]

    def _has_room(self) -> bool:
        busy = [i for i in self._tasks if i.proposed is None or self._patience(i) > 0]
        return len(busy) < self.parallel and len(self._tasks) < 2 * self.parallel

    def _patience(self, iteration: Iteration) -> float:
        """Return how much longer it is worth waiting for an iteration's scores, in seconds."""
        if iteration.proposed is None:
            return 0
        most = WORTH_WAITING * (iteration.proposed - iteration.began)
        if self.scoring_seconds > most:
            return 0
        return iteration.proposed + most - time.monotonic()

    async def _run(self, iteration: Iteration, work: Coroutine[None, None, object]) -> None:
        try:
            try:
                await work
            except Exception as error:
                self._errors.append(error)
                await iteration.scored()
        except Exception as error:
            self._errors.append(error)
        finally:
            await iteration.cancel_scoring()
            del self._tasks[iteration]
            self.wake()

    async def __aenter__(self) -> "InFlight":
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        tasks = list(self._tasks.values())
        is_interrupted = error is not None and not isinstance(error, Exception)
        if is_interrupted:
            for task in tasks:
                task.cancel()
        elif tasks:
            self._progress.say(
                f"No further iteration begins, and those in flight go as far as they can: {error}"
            )
        await asyncio.gather(*tasks, return_exceptions=True)
        # A cap ends the search in the ordinary way, so it must not hide a failure.
        failures = [failure for failure in self._errors if not isinstance(failure, CapReached)]
        if failures and not is_interrupted:
            raise failures[0]
