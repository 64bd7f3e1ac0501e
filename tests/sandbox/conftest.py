"""Real processes under each back end, aimed only at what the test itself has set up."""

import subprocess
import sys
from dataclasses import replace
from subprocess import PIPE
from textwrap import dedent

import pytest

from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.bubblewrap import Bubblewrap
from meta_harness.sandbox.landlock import Landlock
from meta_harness.sandbox.none import NoSandbox
from tests.support.machine import require_sandbox

BACK_ENDS = {kind.name: kind() for kind in (Bubblewrap, Landlock, NoSandbox)}

# Each attempt runs in a fork of its own, so that one process can try many without their interfering.
ATTEMPTS = """
import ctypes, fcntl, os, resource, signal, socket, struct, sys
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
    return result
for attempt in sys.argv[1:]:
    if os.fork() == 0:
        try:
            exec(attempt)
        except OSError:
            os._exit(3)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


class Box:
    """One back end with a scratch folder. Keyword arguments are grants, or else options for `spawn`."""

    def __init__(self, sandbox, scratch, started):
        self.sandbox, self.scratch, self.started = sandbox, scratch, started

    def using(self, sandbox):
        return Box(sandbox, self.scratch, self.started)

    def spawn(self, argv, **options):
        given = {name: options.pop(name) for name in Grants.__dataclass_fields__ if name in options}
        grants = replace(Grants(cwd=self.scratch, write=(self.scratch,)), **given)
        self.started.append(self.sandbox.spawn(argv, grants, **{"stdout": PIPE, "stderr": PIPE, **options}))
        return self.started[-1]

    def run(self, argv, **options):
        popen = self.spawn(argv, **options).popen
        output, errors = popen.communicate(timeout=60)
        assert (popen.returncode, errors.decode()) == (0, "")
        return output.decode()

    def python(self, code, *arguments, **options):
        return self.run([sys.executable, "-S", "-c", dedent(code), *arguments], **options)

    def shell(self, script, **options):
        return self.run(["sh", "-ec", script], **options)

    def succeeding(self, attempts, **options):
        """The names of the attempts that the system did not refuse."""
        codes = self.python(ATTEMPTS, *attempts.values(), **options).split()
        assert set(codes) <= {"0", "3"}
        return {name for name, code in zip(attempts, codes, strict=True) if code == "0"}

    def refuses(self, attempts, **options):
        """Assert that every attempt fails here, and that each succeeds without a sandbox."""
        assert self.succeeding(attempts, **options) == set()
        assert self.using(NoSandbox()).succeeding(attempts, **options) == set(attempts)


@pytest.fixture
def open_box(tmp_path):
    started = []
    (tmp_path / "scratch").mkdir()

    def open_box(name):
        require_sandbox(name)
        return Box(BACK_ENDS[name], tmp_path / "scratch", started)

    yield open_box
    for process in started:
        process.kill()
        with process.popen:  # Closes its pipes.
            pass


@pytest.fixture(params=["bubblewrap", "landlock"])
def box(request, open_box):
    return open_box(request.param)


@pytest.fixture(params=list(BACK_ENDS))
def any_box(request, open_box):
    return open_box(request.param)


@pytest.fixture
def control(open_box):
    return open_box("none")


@pytest.fixture
def plant(tmp_path):
    def plant(name, text="secret"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return plant


@pytest.fixture
def bystander():
    """A process outside the sandbox with a key in its environment, and no more rights than one inside."""
    code = (
        "from meta_harness.sandbox.keeper.kernel import *; drop_capabilities();"
        "libc = ctypes.CDLL(None); libc.prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0);"  # Yama: any tracer.
        "print(flush=True); sys.stdin.read()"
    )
    options = {"stdin": PIPE, "stdout": PIPE, "env": {"API_KEY": "made-up"}, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", code], **options) as process:
        process.stdout.readline()
        yield process
        process.kill()
