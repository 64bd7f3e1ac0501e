"""Where one item's commands and tests run."""

from typing import Protocol

from meta_harness.environments.scripts import Ran


class TerminalBackend(Protocol):
    async def run(self, command: str, seconds: float) -> Ran: ...

    async def solve(self) -> None:
        """Run the task's own solution. Only the checks of a task do."""

    async def verify(self) -> float:
        """Run the tests, after which nothing else may run. Raises NoReward or Forfeit."""

    async def close(self) -> None: ...
