"""The `item` that a task's own scorer is given."""

from base64 import b64decode
from functools import cached_property
from types import SimpleNamespace
from typing import ClassVar

from .messages import FilesRequest, Host


class ScoredItem(SimpleNamespace):
    host: ClassVar[Host]
    """It is kept on the class, so that a scorer can copy or pickle an item."""

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The item's files as the tools have left them. They may be large, so they are fetched on first use."""
        encoded = self.host.ask(FilesRequest())["files"]
        return {name: b64decode(content) for name, content in encoded.items()}
