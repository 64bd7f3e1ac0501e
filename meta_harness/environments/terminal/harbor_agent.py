"""Runs the folder `task` as one Harbor trial, with an agent that does what the host says.

This is a script for Harbor's own Python, which need not have the optimizer. Each JSON line that comes on the socket
gets one in reply, and the socket's end cancels the trial.
"""

import asyncio
import json
import math
import socket
import sys
import time
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.trial.config import TrialConfig
from harbor.trial.trial import Trial

Json = dict[str, Any]
KEPT_CHARACTERS = 1_000_000
NO_DEADLINE = 10**7
"""Harbor's clock would count waiting for the provider against the harness, so the host keeps the time."""

requests: asyncio.Queue[Json] = asyncio.Queue()
replies: asyncio.Queue[Json] = asyncio.Queue()


class RelayAgent(BaseAgent):  # type: ignore[misc]
    @staticmethod
    def name() -> str:
        return "meta-harness"

    def version(self) -> str:
        return "1"

    async def setup(self, environment: BaseEnvironment) -> None:
        """Nothing is installed in the environment."""

    async def run(self, instruction: str, environment: BaseEnvironment, context: object) -> None:
        while (request := await requests.get())["do"] != "verify":
            try:
                replies.put_nowait(await carry_out(request, environment))
            except Exception as error:
                replies.put_nowait({"error": type(error).__name__, "message": str(error)})
        await environment.empty_dirs(["/logs/verifier"])


async def carry_out(request: Json, environment: BaseEnvironment) -> Json:
    if request["do"] == "run":
        return await execute(environment, request["command"], request["seconds"])
    if request["do"] == "solve":
        await environment.upload_dir(Path("task/solution").resolve(), "/solution")
        await environment.exec("bash /solution/solve.sh")
    return {}


async def execute(environment: BaseEnvironment, command: str, seconds: float) -> Json:
    began = time.monotonic()
    try:
        result = await environment.exec(command, timeout_sec=math.ceil(seconds))
    except Exception:
        # Each kind of environment reports a timeout with an exception of its own.
        if time.monotonic() - began < seconds:
            raise
        return {"output": "", "status": None}
    output = (result.stdout or "") + (result.stderr or "")
    return {
        "output": output[:KEPT_CHARACTERS] + output[KEPT_CHARACTERS:][-KEPT_CHARACTERS:],
        "status": result.return_code,
    }


async def run_trial(environment: str) -> Json:
    config = {
        "task": {"path": Path("task").resolve()},
        "trials_dir": Path("trials").resolve(),
        "agent": {"import_path": "__main__:RelayAgent", "override_timeout_sec": NO_DEADLINE},
        "environment": {"import_path" if ":" in environment else "type": environment},
    }
    try:
        trial = await Trial.create(TrialConfig.model_validate(config))
        result = await trial.run()
    except (Exception, SystemExit) as error:
        return {"error": type(error).__name__, "message": str(error)}
    printed = trial.paths.test_stdout_path
    outcome: Json = {
        "output": printed.read_text(errors="replace")[-KEPT_CHARACTERS:] if printed.is_file() else ""
    }
    if failure := result.exception_info:
        return outcome | {"error": failure.exception_type, "message": failure.exception_message}
    return outcome | {"rewards": result.verifier_result.rewards}


async def main(descriptor: str, environment: str) -> None:
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=int(descriptor)), limit=1 << 26)

    async def work() -> None:
        replies.put_nowait(await run_trial(environment))

    async def answer() -> None:
        while True:
            writer.write(json.dumps(await replies.get()).encode() + b"\n")

    tasks = [asyncio.create_task(work()), asyncio.create_task(answer())]
    try:
        while line := await reader.readline():
            requests.put_nowait(json.loads(line))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
