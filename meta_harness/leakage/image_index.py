"""Finds a task's images in a harness's files, as copies or by their hashes."""

import re
from collections.abc import Sequence
from functools import cached_property

from meta_harness.archive.images import hashes_of
from meta_harness.leakage.documents import read_documents
from meta_harness.records.base import Files
from meta_harness.records.task import Split, Task
from meta_harness.runtime.images import hash_of

SHORTEST_HASH = 8
LEAST_HASHES = 3
"""Code may name an image or two as an example. With this many, it is a table."""
_HASH_START = re.compile(rf"(?<![0-9a-z])([0-9a-f]{{{SHORTEST_HASH}}})[0-9a-f]*(?![0-9a-z])")


class ImageIndex:
    """The images of the `wanted` splits that no `permitted` split has too."""

    def __init__(self, tasks: Sequence[Task], wanted: Sequence[Split], permitted: Sequence[Split]) -> None:
        with_images = [task for task in tasks if task.images]
        allowed = set(
            hashes_of(item for task in with_images for split in permitted for item in task.splits[split])
        )
        self._tasks = {
            found: task
            for task in with_images
            for found in hashes_of(item for split in wanted for item in task.splits[split])
            if found not in allowed
        }

    @cached_property
    def _by_any_hash(self) -> dict[str, str]:
        """An image that had to be converted has the hash of the user's file, and that of the stored one."""
        stored = {hash_of(task.images[found]): found for found, task in self._tasks.items()}
        return stored | {found: found for found in self._tasks}

    def holders(self, files: Files) -> dict[str, str]:
        """Return the path of the file that holds each image, by the image's hash."""
        if not self._tasks:
            return {}
        known = self._by_any_hash
        copies = {known[found]: path for path, data in files.items() if (found := hash_of(data)) in known}
        starts = {found[:SHORTEST_HASH]: image for found, image in known.items()}
        named = {
            starts[start]: document.path
            for document in read_documents(files)
            if not document.is_commentary
            for start in _HASH_START.findall(document.text)
            if start in starts
        }
        return copies | named if len(named) >= LEAST_HASHES else copies
