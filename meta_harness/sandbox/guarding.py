"""Asks the keeper to guard the tests and the reward from an attempt's code. `keeper/guard.py` does it."""

import __future__

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from meta_harness.sandbox.keeper.plan import GuardPlan

_LOADER = """
import sys
if sys.version_info >= (3, 8):
    exec(compile({source!r}, "<verifier guard>", "exec", {flags}), {{"__name__": "verifier_guard"}})
"""


class RefusedAccess(NamedTuple):
    reason: str
    path: str
    """The name of a test's file may give something away, so this never goes in a trace."""


@dataclass(frozen=True)
class Guarded:
    """Paths are as the sandboxed command sees them, except for `report`, which must lie out of its reach."""

    protected: Mapping[str, str]
    """Each folder or file, with what a message calls it."""
    work: tuple[str, ...]
    """The folders and files that the attempt could have written."""
    report: Path
    expected_modules: Collection[str] = ()
    """Python modules that the task asks for, even if a library has one of that name."""
    own_variables: tuple[str, ...] = ()
    """A protected file counts as handed to the attempt if a variable names it, unless it is one of these."""
    given: tuple[str, ...] = ()
    """Read-only paths inside `work`, which are not the attempt's."""

    def plan(self) -> GuardPlan:
        settings = (tuple(self.protected), self.work, tuple(sorted(self.expected_modules)), self.given)
        source = f"{_python_hook()}\ninstall(*{settings!r})\n"
        hook = _LOADER.format(source=source, flags=__future__.annotations.compiler_flag)
        protected = tuple(self.protected.items())
        return GuardPlan(
            protected, self.work, str(self.report), hook.encode(), self.own_variables, self.given
        )

    def first_refusal(self) -> RefusedAccess | None:
        """Return the first access that the guard refused, if any. Call this once the command has ended."""
        if not self.report.exists():
            return None
        reason, _, path = self.report.read_text(errors="replace").partition("\n")
        return RefusedAccess(reason, path)


@cache
def _python_hook() -> str:
    """Return the hook's source, less its `__future__` import: the attempt could plant that module."""
    source = Path(__file__).with_name("python_hook.py").read_text("utf-8")
    return source.replace("from __future__ import annotations", "")
