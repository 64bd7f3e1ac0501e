"""The backend for items that need an image. Each attempt is one trial of Harbor, in a process of its own."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from meta_harness.archive.files import remove_tree
from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.rewards import Disqualified, NoReward, reward_in
from meta_harness.environments.scripts import ScriptResult
from meta_harness.environments.terminal.backend import removal_script, start_up_files, unpack
from meta_harness.records.base import Files, Json
from meta_harness.records.settings import HarborSettings
from meta_harness.workers.executor import SandboxConfig

PYTHON_VARIABLE = "META_HARNESS_HARBOR_PYTHON"
"""This is a variable and not a setting, so that no sweep can name a program to run."""
OFFLINE_VARIABLES = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
AGENT = Path(__file__).with_name("harbor_agent.py")
SHUTDOWN_SECONDS = 120
"""How long Harbor may take to shut an environment down."""
INSPECTION_SECONDS = 120
_FIND_TAMPERING = r"""
find / \( -path /proc -o -path /sys -o -path /dev -o -path /usr \) -prune -o -type l \
  -exec readlink -m {} + 2>/dev/null | grep -E '^/(tests|logs/verifier)(/|$)' | sed 's/^/link:/'
ls -d /logs/verifier/reward.txt /logs/verifier/reward.json 2>/dev/null | sed 's/^/file:/'
"""
_TAMPERING = {"link": "it left a link to the tests or the reward", "file": "it wrote a reward file itself"}


def harbor_python() -> str:
    return os.environ.get(PYTHON_VARIABLE) or sys.executable


@cache
def harbor_version(python: str) -> str | None:
    """Return the version of Harbor in that Python, or None if it has none. None of Harbor's code runs."""
    probe = [python, "-I", "-c", "from importlib.metadata import version; print(version('harbor'))"]
    try:
        return subprocess.run(probe, capture_output=True, text=True, env={}, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


class HarborBackend:
    """Harbor's agent only relays commands. The harness, and so every model call, stays with the host."""

    def __init__(self, sandbox_config: SandboxConfig, files: Files, settings: HarborSettings) -> None:
        self._settings = settings
        self._start_up_files = start_up_files(files)
        self._home = Path(tempfile.mkdtemp(prefix="harbor-", dir=sandbox_config.scratch))
        self._process: asyncio.subprocess.Process | None = None
        unpack(files, "", self._home / "task")

    async def start(self) -> None:
        passed = {
            name: os.environ[name] for name in ("PATH", *self._settings.variables) if name in os.environ
        }
        ours, theirs = socket.socketpair()
        self._reader, self._writer = await asyncio.open_connection(sock=ours, limit=1 << 26)
        with theirs, (self._home / "log").open("wb") as log:
            # It is not killed when the host dies. It then sees the socket close and cleans up.
            self._process = await asyncio.create_subprocess_exec(
                *(harbor_python(), "-P", AGENT, str(theirs.fileno()), str(self._settings.environment)),
                cwd=self._home,
                env={"HOME": str(self._home), **passed, **OFFLINE_VARIABLES},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(theirs.fileno(),),
                start_new_session=True,
            )
        await self._request_or_raise({"do": "start"})
        self._part_of_image = await self._tampering()
        # The tests may rely on a start-up file that the image brings, so such a one is never deleted.
        self._start_up_files = [
            path
            for path in self._start_up_files
            if (await self.run(f"test -e ~/{path}", INSPECTION_SECONDS)).status
        ]

    async def _tampering(self) -> set[str]:
        """Find links to the tests or the reward, and reward files. Each is a line of the form `kind:path`."""
        found = await self.run(_FIND_TAMPERING, INSPECTION_SECONDS)
        return {line for line in found.output.splitlines() if line.partition(":")[0] in _TAMPERING}

    async def run(self, command: str, seconds: float) -> ScriptResult:
        reply = await self._request_or_raise({"do": "run", "command": command, "seconds": seconds})
        stopped = f"after {seconds:g} s" if reply["status"] is None else ""
        return ScriptResult(reply["output"], reply["status"], stopped)

    async def solve(self) -> None:
        await self._request_or_raise({"do": "solve"})

    async def verify(self) -> float:
        """Nothing watches a container while its tests run, so only what the attempt left behind is checked."""
        if tampering := await self._tampering() - self._part_of_image:
            kind, _, path = min(tampering).partition(":")
            raise Disqualified(_TAMPERING[kind], path)
        if self._start_up_files:
            await self.run(removal_script(self._start_up_files), INSPECTION_SECONDS)
        reply = await self._request({"do": "verify"})
        if reply.get("rewards") is None:
            output = f"{reply.get('output', '')}\n{reply.get('message', '')}"
            raise NoReward(f"Harbor's verifier gave no reward ({reply.get('error')})", output)
        return reward_in(reply["rewards"], reply["output"])

    async def _request_or_raise(self, request: Json) -> Json:
        reply = await self._request(request)
        if "error" in reply:
            raise self._fault(f"{reply['error']}: {reply['message']}")
        return reply

    async def _request(self, request: Json) -> Json:
        with suppress(ConnectionError):
            self._writer.write(json.dumps(request).encode() + b"\n")
            if (line := await self._reader.readline()).endswith(b"\n"):
                return dict(json.loads(line))
        raise self._fault((self._home / "log").read_text(errors="replace").strip().rpartition("\n")[2])

    def _fault(self, reason: str) -> EnvironmentFault:
        return EnvironmentFault(f"Harbor failed: {reason.replace(str(self._home), '.')[:500]}")

    async def close(self) -> None:
        if self._process:
            self._writer.close()
            try:
                await asyncio.wait_for(self._process.wait(), SHUTDOWN_SECONDS)
            except TimeoutError:
                self._process.kill()
                await self._process.wait()
        await asyncio.to_thread(remove_tree, self._home)
