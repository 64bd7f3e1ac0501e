"""`Launcher`, the base of the built-in back ends, which starts each command under a keeper."""

import marshal
import os
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox.base import Grants, Process, Stream
from meta_harness.sandbox.keeper.plan import KeeperPlan

# The keeper is imported as a package of its own, so that it starts without the optimizer or site-packages.
_START = "import sys; sys.path.append(sys.argv[1]); from keeper.main import main; main(*sys.argv[2:])"
_PROBE_SECONDS = 30


class Launcher(ABC):
    """A sandbox that is defined by the plan it hands to the keeper."""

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
