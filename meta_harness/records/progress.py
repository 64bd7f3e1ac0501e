"""How running work tells a person where it is."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meta_harness.records.calls import Spend


class Progress:
    """Says nothing but warnings. The command line overrides each method."""

    def began(self, sweep: Path) -> None:
        """From here on there is a sweep to resume."""

    def say(self, text: str) -> None:
        """Something worth keeping on the screen."""

    def warn(self, text: str) -> None:
        """Something that the user must hear, even from a Python call that shows no progress."""
        warnings.warn(text, stacklevel=2)

    def working(self, label: str, done: int, total: int) -> None:
        """The piece of work called `label` has come this far."""

    def finished(self, label: str) -> None:
        """That piece of work is over, whole or not."""

    async def approve(self, question: str) -> bool | None:
        """Whether an irreversible action may go ahead. None if nobody is there to say."""
        return None

    def spent(self, total: "Spend") -> None:
        """The ledger has moved."""
