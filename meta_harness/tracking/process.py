"""Runs the follower beside a sweep."""

import asyncio
import importlib.util
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from threading import Thread
from typing import IO

from meta_harness.records.errors import InputError
from meta_harness.records.progress import Progress
from meta_harness.tracking.base import TRACKERS


def require_installed(kind: str | None) -> None:
    if not kind:
        return
    spec = importlib.util.find_spec(TRACKERS[kind].library)
    # W&B writes to ./wandb, which Python would take for an empty package.
    if not (spec and spec.origin):
        raise InputError(f'track={kind} needs an extra. In the clone, run: pip install ".[{kind}]"')


@asynccontextmanager
async def tracked(root: Path, kind: str | None, lock: Path, progress: Progress) -> AsyncIterator[None]:
    """Keep the tracker up to date during the block. After an interruption or an error, the follower finishes alone."""
    if not kind:
        yield
        return
    follower = subprocess.Popen(
        [sys.executable, "-P", "-m", "meta_harness.tracking.follower", root, kind, lock],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**TRACKERS[kind].environment, **os.environ},
        text=True,
        start_new_session=True,
    )
    assert follower.stdin and follower.stdout
    relay = Thread(target=_show_lines, args=(follower.stdout, progress), daemon=True)
    relay.start()
    with follower.stdin:
        yield
    # Waiting in a thread would keep Ctrl-C from ending the command.
    while follower.poll() is None:
        await asyncio.sleep(0.05)
    relay.join(1)
    if follower.returncode:
        progress.warn(f"track={kind} does not have all of this sweep. `resume` sends the rest.")


def _show_lines(lines: IO[str], progress: Progress) -> None:
    with lines:
        for line in lines:
            progress.say(line.rstrip())
