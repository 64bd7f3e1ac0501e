"""What this machine offers to the tests. Each reason for a skip says what would enable the test."""

import shutil
from functools import cache

import pytest

from meta_harness.environments.terminal.local import VARIABLES
from meta_harness.sandbox.bubblewrap import Bubblewrap
from meta_harness.sandbox.landlock import Landlock

ENABLED_BY = {
    Bubblewrap: "install bubblewrap and allow it user namespaces (see docs/trust.md)",
    Landlock: "use Linux 5.13 or later with Landlock enabled",
}


@cache
def sandbox_problem(name):
    """A back end is really started, since an installed bwrap may be unable to start."""
    for back_end, remedy in ENABLED_BY.items():
        if back_end.name == name and (problem := back_end().problem()):
            return f"{name} does not work here ({problem}): {remedy}"
    return None


def require_sandbox(name):
    if problem := sandbox_problem(name):
        pytest.skip(problem)


def require_system_program(name):
    """One that the shell of a terminal task can run. That shell has its own PATH."""
    if not shutil.which(name, path=VARIABLES["PATH"]):
        pytest.skip(f"terminal tasks have no {name} here: install the system's {name} package")
