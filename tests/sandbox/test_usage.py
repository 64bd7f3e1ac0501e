import subprocess
import sys
import time

import pytest

from meta_harness.sandbox import usage

ECHO = "import subprocess, sys\nfor line in sys.stdin:\n    exec(line)\n    print(flush=True)"


@pytest.fixture
def process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-u", "-c", ECHO], text=True, **pipes) as started:
        yield started
        started.kill()


def run_in(process, code):
    print(code, file=process.stdin, flush=True)
    process.stdout.readline()


def comes_to_rest(activity, process, tries=500):
    for _ in range(tries):
        if not activity.may_have_acted(process.pid):
            return True
        time.sleep(0.01)
    return False


def test_a_process_that_waits_needs_no_measuring_until_it_runs_again(process, monkeypatch):
    monkeypatch.setattr(usage, "IDLE_SECONDS", 1000)
    activity = usage.Activity()
    assert comes_to_rest(activity, process)

    run_in(process, "pass")
    time.sleep(0.05)

    assert activity.may_have_acted(process.pid)


def test_a_process_that_waits_is_measured_while_it_has_a_child(process):
    run_in(process, "child = subprocess.Popen(['cat'], stdin=subprocess.PIPE)")
    assert not comes_to_rest(usage.Activity(), process, tries=10)


def test_a_process_that_seems_idle_is_measured_now_and_then(process, monkeypatch):
    monkeypatch.setattr(usage, "IDLE_SECONDS", 0.005)
    assert not comes_to_rest(usage.Activity(), process, tries=10)
