"""What every sandbox back end is given, and what it gives back."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL
from typing import IO, Any, Protocol

from meta_harness.sandbox.gateway_socket import GatewaySocket
from meta_harness.sandbox.guarding import Guarded

Stream = int | IO[Any] | None


@dataclass(frozen=True)
class Grants:
    """What a process may touch, besides the system's programs and this Python.

    Paths are the same inside and outside. The innermost entry decides, so a `write` folder may lie in a
    `read` folder, either may lie in a hidden one, and a hidden path may lie in a `read` folder. A `write`
    folder is writable throughout. `env` is added to a small fixed environment, never to the host's.
    `network` allows outgoing IP connections, to this machine's own services too. `gateway_socket` allows them to one
    loopback address, behind which the host answers. `guarded` is for a verifier that may run an attempt's code.
    """

    cwd: Path
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hide: tuple[Path, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    gateway_socket: GatewaySocket | None = None
    guarded: Guarded | None = None


class Process:
    """A running command with all its descendants, which end when it does.

    `popen` is the command's keeper: it has the command's streams and ends with the command's status.
    """

    def __init__(self, popen: subprocess.Popen[bytes]) -> None:
        self.popen = popen

    def kill(self) -> None:
        """End the command and every descendant, and wait until they are gone. Safe to repeat."""
        # The keeper is asked to stop and not killed, because only it can find every descendant.
        for _ in range(10):
            self.popen.send_signal(signal.SIGTERM)
            self.popen.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                self.popen.wait(timeout=0.5)
                return
        self.popen.kill()
        self.popen.wait()


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    def problem(self) -> str | None:
        """Try to start a real process. Return None if that works here, and otherwise the reason."""

    def spawn(
        self,
        argv: Sequence[str],
        grants: Grants,
        *,
        stdin: Stream = DEVNULL,
        stdout: Stream = DEVNULL,
        stderr: Stream = DEVNULL,
        pass_fds: Sequence[int] = (),
    ) -> Process:
        """Start a command in a session of its own. If it cannot start, it fails and says why on stderr."""
