"""The failures that reach users as a message, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MetaHarnessError(Exception):
    """The work failed or was cut short. The message says what, where, and what to do next."""

    exit_status = 1

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of the traceback, whose frames would all be the optimizer's."""
        return [f"{type(self).__name__}: {self}"]


class InputError(MetaHarnessError):
    """Wrong usage, or a file or setting that cannot be used."""

    exit_status = 2


class BrokenHarness(InputError):
    """A starting harness cannot be loaded, or fails on every item."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, or all the choices when none is near."""
    choices = sorted(known)
    if near := get_close_matches(word, choices, n=1):
        return f"Did you mean {near[0]!r}?"
    more = ", ..." if len(choices) > 20 else ""
    return f"Choose from: {', '.join(choices[:20])}{more}."


class Outage(MetaHarnessError):
    """A call failed through no fault of its caller. The item stays unscored, to be done on resume."""


class Stuck(Outage):
    """The scorer failed on the same items after a resume, so resuming again will not help."""


class ProviderDown(MetaHarnessError):
    """No call can succeed: the key is bad, the credit is gone, or the provider has stopped answering."""


class CapReached(MetaHarnessError):
    """The next piece of work does not fit the budget."""


class TooExpensive(CapReached):
    """One candidate costs too much for the budget. The others can go on without it."""


class Rejected(Exception):
    """The provider refused this one request, for instance as too long. That is the caller's fault."""

    def __init__(self, message: str, *, too_long: bool = False) -> None:
        super().__init__(message)
        self.too_long = too_long
