import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import pytest

# The escaped grandchild holds standard output, so the end of that stream shows that it is gone.
ESCAPE = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
ready, tell = os.pipe()
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.write(1, b"escaped\\n")
        os.write(tell, b".")
        time.sleep(20)
    os._exit(0)
os.read(ready, 1)
time.sleep(float(sys.argv[1]))
"""
HOST = """
import signal, sys, time
from importlib import import_module
from pathlib import Path
from meta_harness.sandbox.base import Grants
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
sandbox = getattr(import_module(sys.argv[1]), sys.argv[2])()
sandbox.spawn([sys.executable, "-S", "-c", sys.argv[3], "20"], Grants(cwd=Path.cwd()), stdout=None)
try:
    time.sleep(20)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    time.sleep(20)
"""


def ends(stream, within):
    return bool(select.select([stream], [], [], within)[0]) and stream.read(1) == b""


def test_kill_ends_a_descendant_that_left_the_session(any_box):
    process = any_box.spawn([sys.executable, "-S", "-c", ESCAPE, "20"])
    assert process.popen.stdout.readline() == b"escaped\n"
    assert not ends(process.popen.stdout, within=0)
    start = time.monotonic()
    process.kill()
    assert time.monotonic() - start < 1
    assert ends(process.popen.stdout, within=0)
    process.kill()
    assert process.popen.returncode == -signal.SIGKILL


@pytest.mark.parametrize("delay", [0, 0.02, 0.04])
def test_kill_works_while_the_command_is_still_starting(any_box, delay):
    process = any_box.spawn(["sleep", "20"])
    time.sleep(delay)
    process.kill()
    assert ends(process.popen.stdout, within=0)


def test_descendants_end_with_the_command(any_box):
    process = any_box.spawn([sys.executable, "-S", "-c", ESCAPE, "0"])
    assert process.popen.communicate(timeout=10) == (b"escaped\n", b"")


def test_ctrl_c_reaches_only_the_host_and_its_death_ends_everything(any_box):
    kind = type(any_box.sandbox)
    argv = [sys.executable, "-c", HOST, kind.__module__, kind.__name__, ESCAPE]
    with subprocess.Popen(argv, cwd=any_box.scratch, stdout=PIPE, start_new_session=True) as host:
        try:
            assert host.stdout.readline() == b"escaped\n"
            os.killpg(host.pid, signal.SIGINT)
            assert host.stdout.readline() == b"interrupted\n"
            time.sleep(0.1)
            with open(f"/proc/{host.pid}/task/{host.pid}/children") as keepers:
                (keeper,) = keepers.read().split()
            with open(f"/proc/{keeper}/task/{keeper}/children") as commands:
                assert commands.read()
        finally:
            host.kill()
        assert ends(host.stdout, within=3)


def test_a_command_outlives_the_thread_that_started_it(any_box):
    def start():
        process = any_box.spawn(["sh", "-c", "echo started; cat"], stdin=PIPE)
        process.popen.stdout.readline()
        return process

    with ThreadPoolExecutor() as pool:
        process = pool.submit(start).result()
    time.sleep(0.05)
    assert process.popen.communicate(b"alive", timeout=10)[0] == b"alive"


def test_the_commands_status_is_passed_on(any_box):
    assert any_box.spawn(["sh", "-c", "exit 7"]).popen.wait() == 7
    expected = 128 + signal.SIGTERM if any_box.sandbox.name == "bubblewrap" else -signal.SIGTERM
    assert any_box.spawn(["sh", "-c", "kill $$"]).popen.wait() == expected


def test_a_missing_program_is_named(any_box):
    popen = any_box.spawn(["no-such-program"]).popen
    assert b"no-such-program" in popen.communicate()[1]
    assert popen.returncode > 0


def test_a_closed_pipe_ends_its_writer_quietly(any_box):
    assert any_box.shell("yes | head -n 1") == "y\n"


def test_outside_processes_cannot_be_signalled_traced_or_limited(box, bystander):
    pid = bystander.pid
    box.refuses(
        {
            "signal": f"os.kill({pid}, signal.SIGCONT)",
            "group": f"os.killpg({pid}, signal.SIGCONT)",
            "pidfd": f"signal.pidfd_send_signal(os.pidfd_open({pid}), signal.SIGCONT)",
            "ptrace": f"checked(libc.ptrace(0x4206, {pid}, None, None))",
            "memory": f"open('/proc/{pid}/mem', 'rb')",
            "limit": f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))",
            "priority": f"os.setpriority(os.PRIO_PROCESS, {pid}, 19)",
            "affinity": f"os.sched_setaffinity({pid}, os.sched_getaffinity(0))",
        }
    )


def test_nothing_can_be_typed_into_a_terminal(box, control):
    attempt = {"type": "os.setsid(); fcntl.ioctl(0, 0x540E, 0); fcntl.ioctl(0, 0x5412, b'x')"}
    ours, theirs = os.openpty()
    with open(ours), open(theirs):
        assert not box.succeeding(attempt, stdin=theirs)
        if not control.succeeding(attempt, stdin=theirs):
            pytest.skip("needs a kernel that allows it outside the sandbox (dev.tty.legacy_tiocsti=1)")


def test_no_capability_survives(box, control):
    code = "print(*(l.split()[1] for l in open('/proc/self/status') if l.startswith(('CapPrm', 'CapEff'))))"
    assert {int(bits, 16) for bits in box.python(code).split()} == {0}
    assert os.geteuid() != 0 or int(control.python(code).split()[0], 16)


def test_a_worker_can_find_limit_and_kill_its_orphans(any_box):
    code = """
        import ctypes, os, resource, signal, time
        assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0
        if (item := os.fork()) == 0:
            os.setsid()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if os.fork() == 0:
                time.sleep(20)
            os._exit(0)
        os.waitpid(item, 0)
        (orphan,) = open(f"/proc/self/task/{os.getpid()}/children").read().split()
        os.killpg(item, signal.SIGKILL)
        print(os.waitpid(int(orphan), 0)[1])
    """
    assert any_box.python(code) == f"{signal.SIGKILL:d}\n"
