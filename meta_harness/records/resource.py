"""A file that workers may read, too large to be held in memory or sent to each of them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

PASSAGES = "passages.jsonl"
"""The resource of an open-book task."""


@dataclass(frozen=True)
class Resource:
    name: str
    hash: str
    """SHA-256 of the content. An executor on other machines need fetch each hash only once."""
    path: Path
    """Where the host has it. A worker may see it elsewhere."""

    @property
    def placed(self) -> bool:
        """Whether it appears in the harness's folder, under its name. The corpus is read through `ctx`."""
        return self.name != "corpus.jsonl"

    def intact(self) -> bool:
        return self.path.is_file() and digest_file(self.path) == self.hash


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
