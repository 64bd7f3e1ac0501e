"""Runs a harness's program in an item's own folder, with the gateway. This is the host's side of `ctx.run`."""

import asyncio
import json
from collections.abc import Awaitable
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from meta_harness.environments.base import ProgramHost
from meta_harness.environments.scripts import ScriptResult
from meta_harness.gateway.server import HttpRequest, HttpResponse
from meta_harness.records.base import Record
from meta_harness.records.settings import Limits
from meta_harness.workers.executor import Fault
from meta_harness.workers.quota import Stopwatch

Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
MOST_VARIABLE_LENGTH = 30_000


class ProgramCall(Record):
    """The arguments of `ctx.run`."""

    command: Text
    input: Text
    env: dict[VariableName, Annotated[Text, Field(max_length=MOST_VARIABLE_LENGTH)]] = Field(max_length=200)
    assistant: Literal["", "claude", "codex"]


class ProgramLimits:
    """Passes a program's requests on to its harness's gateway. It counts them, and times the rest of its work."""

    def __init__(self, host: ProgramHost, limits: Limits, seconds: float, setting: str) -> None:
        """`setting` names where `seconds` comes from."""
        self._host = host
        self._limits = limits
        self._under_way = 0
        self._out_of_time = asyncio.Event()
        self._time_fault = Fault("time", f"its program ran out of time ({setting})")
        self.stopwatch = Stopwatch(seconds, self._out_of_time.set)

    async def answer(self, http: HttpRequest) -> HttpResponse:
        if self._host.calls_made() + self._under_way >= self._limits.item_calls:
            raise Fault("calls", f"it made too many calls (limits.item_calls={self._limits.item_calls})")
        self._under_way += 1
        self.stopwatch.pause()
        try:
            response: HttpResponse = await self._host.answer(http)
        finally:
            self._under_way -= 1
            self.stopwatch.resume()
        return response

    async def within_time(self, program: Awaitable[ScriptResult]) -> ScriptResult:
        """Run the program. Running out of time fails the item, since a replay could not stop at the same place."""
        running, waiting = asyncio.ensure_future(program), asyncio.ensure_future(self._out_of_time.wait())
        self.stopwatch.start(0)
        try:
            await asyncio.wait([running, waiting], return_when=asyncio.FIRST_COMPLETED)
            if not running.done():
                raise self._time_fault
            return running.result()
        finally:
            self.stopwatch.pause()
            running.cancel()
            waiting.cancel()
            await asyncio.wait([running])


def as_tool_result(result: ScriptResult) -> str:
    """Return the text that the trace holds, and from which `ctx.run` makes its result."""
    if result.over_quota:
        raise result.over_quota
    if result.status is None:
        raise Fault("output", f"its program was stopped {result.stopped} (limits.output_mb)")
    return json.dumps({"output": result.shown_output, "status": result.status}, ensure_ascii=False)
