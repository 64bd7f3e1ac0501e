"""The `Guess` type."""

from typing import Any, NamedTuple


class Guess(NamedTuple):
    keys: dict[str, Any]
    """Keys of task.yaml."""
    why: str = ""
    """The end of a sentence that begins "because". It is empty if the user chose."""
    form: str = ""
    """What the default description asks for, if that is more than the target's name."""
