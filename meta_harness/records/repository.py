"""The git repository from whose history a terminal task's items were made."""

from dataclasses import dataclass

from meta_harness.records.base import Record, Texts

TREES_FILE = "trees.pack"


class RepositorySettings(Record):
    """The `repository:` of task.yaml. Its paths are absolute."""

    path: str
    """Where the repository is checked out. No item can read it; `export --branch` commits there."""
    tests: Texts
    """Patterns of the files that are put back as the commit has them, before its tests run."""
    python: str | None = None
    """The Python environment that the tests need."""
    read: Texts = ()
    """Further programs and folders that they need."""


@dataclass(frozen=True)
class Repository:
    settings: RepositorySettings
    trees: bytes
    """A git pack of every item's files before and after its commit. It holds each version of a file once."""
