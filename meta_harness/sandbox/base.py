"""What every sandbox back end is given and gives back, and the base class of the built-in ones."""

import marshal
import os
import signal
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any, Protocol

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox.gateway_socket import GatewaySocket
from meta_harness.sandbox.guarding import Guarded
from meta_harness.sandbox.keeper.plan import KeeperPlan

Stream = int | IO[Any] | None

# The keeper is imported as a package of its own, so that it starts without the optimizer or site-packages.
_START = "import sys; sys.path.append(sys.argv[1]); from keeper.main import main; main(*sys.argv[2:])"
_PROBE_SECONDS = 30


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
    moved: Mapping[Path, Path] = field(default_factory=dict)
    """Maps a folder of the host's to the path at which the sandbox sees it. See `can_move_paths`."""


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


def can_move_paths(sandbox: Sandbox) -> bool:
    """Whether it honours `Grants.moved`. That takes a mount namespace, which only bubblewrap has."""
    return sandbox.name == "bubblewrap"


def seen_at(path: Path, moved: Mapping[Path, Path]) -> Path:
    """Return the path at which a sandbox sees one of the host's."""
    for folder, place in moved.items():
        if path.is_relative_to(folder):
            return place / path.relative_to(folder)
    return path


class Launcher(ABC):
    """A sandbox that starts each command under a keeper, and is defined by the plan that it hands over."""

    @abstractmethod
    def plan(self, argv: Sequence[str], grants: Grants) -> KeeperPlan: ...

    def problem(self) -> str | None:
        with tempfile.TemporaryDirectory() as folder:
            grants = Grants(cwd=Path(folder), write=(Path(folder),))
            probe = "import os; os.mkdir('probe'); os.chmod('probe', 0o700)"
            try:
                process = self.spawn([sys.executable, "-S", "-c", probe], grants, stderr=PIPE)
            except (MetaHarnessError, OSError) as error:
                return str(error)
            try:
                _, stderr = process.popen.communicate(timeout=_PROBE_SECONDS)
            except subprocess.TimeoutExpired:
                return f"Python did not start in it within {_PROBE_SECONDS} seconds"
            finally:
                process.kill()
        if process.popen.returncode == 0:
            return None
        last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return last_line or f"Python ended in it with status {process.popen.returncode}"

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
        plan = self.plan([os.fspath(word) for word in argv], grants)
        inherited = [*pass_fds]
        if grants.gateway_socket:
            plan = plan._replace(gateway_socket=grants.gateway_socket.far.fileno())
            inherited.append(grants.gateway_socket.far.fileno())
        if grants.guarded:
            plan = plan._replace(guard=tuple(grants.guarded.plan()))
        # The plan goes in a nameless file, since anybody on the machine can read a command line.
        with tempfile.TemporaryFile() as file:
            marshal.dump(tuple(plan), file)
            file.seek(0)
            arguments = [os.path.dirname(__file__), file.fileno(), os.getpid(), *pass_fds]
            popen = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", "-c", _START, *map(str, arguments)],
                cwd=grants.cwd,
                env={},  # The keeper is not confined, so a granted LD_PRELOAD must not reach it.
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=(file.fileno(), *inherited),
                start_new_session=True,
            )
        return Process(popen)
