"""Finds which of a sweep's models are called on the same account."""

from collections.abc import Callable
from urllib.parse import urlsplit

from meta_harness.models.endpoint import address
from meta_harness.models.pace import Account
from meta_harness.records.settings import ModelSettings


class Accounts:
    """Models with the same host and the same variable for their key share an `Account`."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._known: dict[tuple[str, str], Account] = {}

    def of(self, settings: ModelSettings) -> Account:
        host = urlsplit(address(settings) or "").netloc.rpartition("@")[2] or settings.kind
        return self._known.setdefault((host, settings.key_variable), Account(host, self._say))
