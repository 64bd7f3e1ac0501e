"""Runs a bash script in a sandbox, within limits, and keeps what it prints."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from subprocess import STDOUT
from typing import IO

from meta_harness.environments.base import EnvironmentFault
from meta_harness.records.settings import Limits
from meta_harness.sandbox.base import Grants, Sandbox
from meta_harness.workers.quota import OverQuota, Quota

STARTED = "sandbox-started"
"""The shell prints this first, to tell a sandbox that failed from a script that did."""
MOST_SHOWN = 30_000
"""A harness gets at most this many characters of one command's output."""


@dataclass(frozen=True)
class ScriptResult:
    output: str
    status: int | None
    """The exit status, or None if the script was stopped."""
    stopped: str = ""
    """When or why it was stopped, such as `after 60 s`."""
    over_quota: OverQuota | None = None

    @property
    def shown_output(self) -> str:
        text = self.output
        if len(text) > MOST_SHOWN:
            text = f"{text[: MOST_SHOWN // 2]}\n[{len(text) - MOST_SHOWN:,} characters cut]\n{text[-MOST_SHOWN // 2 :]}"
        return text

    def __str__(self) -> str:
        ending = f"[exit status {self.status}]" if self.status else ""
        if self.stopped:
            ending = f"[stopped {self.stopped}]"
        return "\n".join(filter(None, (self.shown_output.rstrip("\n"), ending))) or "(no output)"


async def run_script(
    sandbox: Sandbox,
    grants: Grants,
    script: str,
    limits: Limits,
    seconds: float | None,
    pipe_ends: Sequence[IO[bytes]] = (),
) -> ScriptResult:
    """Run a script. Every process that it started has ended when this returns.

    The script inherits `pipe_ends`. They are closed here once it has them, so that their other ends see it exit.
    """
    limited = (
        f"ulimit -c 0 -f {limits.file_mb << 10} -d {limits.memory_mb << 10} 2>/dev/null; "
        f'echo {STARTED}; eval "$(cat)"'
    )
    reading, writing = os.pipe()
    with open(reading, "rb", 0) as pipe:
        with tempfile.TemporaryFile() as stdin, open(writing, "wb", 0) as stdout:
            stdin.write(script.encode(errors="replace"))
            stdin.seek(0)
            process = sandbox.spawn(
                ["bash", "-c", limited],
                grants,
                stdin=stdin,
                stdout=stdout,
                stderr=STDOUT,
                pass_fds=[end.fileno() for end in pipe_ends],
            )
        for end in pipe_ends:
            end.close()
        output, stopped, transport = bytearray(), "", None
        quota = Quota(limits, grants.write)
        quota.cover_sandbox(process.popen.pid)
        measuring = asyncio.create_task(quota.until_exceeded())
        measuring.add_done_callback(lambda _: process.popen.terminate())
        try:
            reader = asyncio.StreamReader()
            transport, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), pipe
            )
            # The keeper holds the pipe to its last moment, so the end of the output is the end of the script.
            async with asyncio.timeout(seconds):
                while not stopped and (chunk := await reader.read(1 << 16)):
                    output += chunk
                    if len(output) > limits.output_mb * 2**20:
                        stopped = f"after {limits.output_mb:g} MB of output"
        except TimeoutError:
            stopped = f"after {seconds:g} s"
        finally:
            over_quota = measuring.result() if measuring.done() else None
            measuring.cancel()
            await asyncio.shield(asyncio.to_thread(process.kill))
            if transport:
                transport.close()
    before_start, started, printed = output.decode(errors="replace").partition(f"{STARTED}\n")
    if not started:
        raise EnvironmentFault(
            f"a sandbox did not start: {before_start.strip()[-300:] or 'it ran out of time'}"
        )
    quota.process = None
    if over_quota := over_quota or await quota.measure():
        return ScriptResult(printed, None, f"because {over_quota}", over_quota)
    return ScriptResult(printed, None if stopped else process.popen.returncode, stopped)
