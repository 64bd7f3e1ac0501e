"""The `item` that a task's own scorer is given."""

from base64 import b64decode
from functools import cached_property
from types import SimpleNamespace

from .messages import FilesRequest, Host


class ScoredItem(SimpleNamespace):
    __slots__ = ("_host",)

    def __init__(self, host: Host, /, **fields: object) -> None:
        super().__init__(**fields)
        self._host = host

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The item's files as the tools have left them. They may be large, so they are fetched on first use."""
        encoded = self._host.ask(FilesRequest())["files"]
        return {name: b64decode(content) for name, content in encoded.items()}
