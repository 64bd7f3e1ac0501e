"""Workshop(seconds=10).tools: `write_tool` and `run_tool`, with which a model writes Python functions for itself.
A function runs in a child process inside the item's sandbox, and only once it has passed its tests.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from typing import Any

from .tools import tool

# An error is reported without its traceback, whose paths would differ in a replay.
RUNNER = """
import json, random, sys
job, channel, sys.stdout = json.load(sys.stdin), sys.stdout, sys.stderr
random.seed(0)
try:
    exec(job["source"], names := {"__name__": "tool"})
    outcome = json.dumps({"value": names[job["name"]](**job["arguments"])})
except BaseException as error:
    outcome = json.dumps({"error": f"{type(error).__name__}: {error}"})
print(outcome, file=channel, flush=True)
"""


class Workshop:
    """New functions are reached through `run_tool`, because a conversation's list of tools must not change."""

    def __init__(self, seconds: float = 10) -> None:
        self._seconds = seconds
        self._sources: dict[str, str] = {}
        self.tools = [tool(self.write_tool), tool(self.run_tool)]

    def write_tool(self, name: str, source: str, tests: list[dict[str, Any]]) -> str:
        """Add a tool. `source` is Python that defines the function `name`, which takes and returns JSON values
        and uses neither the clock nor the network. Each test is {"arguments": {...}, "expected": ...}.
        """
        if not tests:
            return "Error: give at least one test."
        for test in tests:
            outcome = self._run(name, source, test["arguments"])
            if outcome != {"value": test["expected"]}:
                return f"Error: not added. The test {json.dumps(test)} gave {json.dumps(outcome)}."
        self._sources[name] = source
        return f"{name} passed its tests. Call it with run_tool."

    def run_tool(self, name: str, arguments: dict[str, Any]) -> str:
        """Call a tool that write_tool has added."""
        if name not in self._sources:
            return f"Error: no tool named {name} has passed its tests."
        outcome = self._run(name, self._sources[name], arguments)
        return f"Error: {outcome['error']}" if "error" in outcome else json.dumps(outcome["value"])

    def _run(self, name: str, source: str, arguments: dict[str, Any]) -> Any:
        job = json.dumps({"name": name, "source": source, "arguments": arguments}).encode()
        # A file, since a pipe would stay open for as long as any process that the function started.
        with tempfile.TemporaryFile() as output:
            command = [sys.executable, "-c", RUNNER]
            with subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            ) as child:
                try:
                    child.communicate(job, timeout=self._seconds)
                except subprocess.TimeoutExpired:
                    return {"error": f"it did not finish in {self._seconds:g} seconds"}
                finally:
                    _end_group(child.pid)
            output.seek(0)
            try:
                return json.loads(output.read().splitlines()[-1])
            except (IndexError, ValueError):
                return {"error": "it ended without a result"}


def _end_group(leader: int) -> None:
    """A process left running fails the item, so wait until the last one has gone."""
    with contextlib.suppress(ProcessLookupError, PermissionError, ChildProcessError):
        os.killpg(leader, signal.SIGKILL)
        while True:
            os.waitpid(-leader, 0)
