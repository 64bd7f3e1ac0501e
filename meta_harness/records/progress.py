"""How running work tells a person where it is."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meta_harness.records.calls import Spend


class Progress:
    """This base class shows only warnings. The command line overrides each method."""

    def began(self, sweep: Path) -> None:
        """Report that the sweep's folder exists, so that it can be resumed from here on."""

    def say(self, text: str) -> None:
        """Show a line that stays on the screen."""

    def warn(self, text: str) -> None:
        """Show something that the user must see, even from a Python call that shows no progress."""
        warnings.warn(text, stacklevel=2)

    def working(self, label: str, done: int, total: int) -> None:
        """Report how far the piece of work called `label` has come."""

    def finished(self, label: str) -> None:
        """Report that the piece of work is over, whether or not it is complete."""

    async def approve(self, question: str) -> bool | None:
        """Ask whether an irreversible action may go ahead. Return None if nobody is there to answer."""
        return None

    def spent(self, total: "Spend") -> None:
        """Report the ledger's new total."""

    def close(self) -> None:
        """Take down whatever shows work in progress."""
