"""Makes an open-book task: the passages of all rows become one resource, which a harness has to search."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from meta_harness.records.base import to_json
from meta_harness.records.errors import InputError
from meta_harness.records.resource import PASSAGES, Resource, digest_file
from meta_harness.records.task import Task
from meta_harness.tasks.formats.table import cell_text
from meta_harness.tasks.unplaced import AnyItem


def with_passages(task: Task, column: str | None, rows: Sequence[AnyItem]) -> Task:
    """The passages are sorted, so their order says nothing about the rows or their splits."""
    if not column:
        return task
    cells = (row.row.get(column) for row in rows)
    texts = {
        cell_text(part).strip() for cell in cells for part in (cell if isinstance(cell, list) else [cell])
    }
    if not (texts := texts - {""}):
        raise InputError(f"No row has a passage in {column!r}. Remove `passages:`, or fill it in.")
    with tempfile.NamedTemporaryFile(prefix="meta-harness-passages-", delete=False) as file:
        file.writelines(to_json({"text": text}) + b"\n" for text in sorted(texts))
    path = Path(file.name).resolve()
    resource = Resource(PASSAGES, digest_file(path), path)
    weakref.finalize(resource, path.unlink, missing_ok=True)  # A sweep takes its own copy.
    return replace(
        task,
        spec=task.spec.model_copy(update={"resources": {**task.spec.resources, PASSAGES: resource.hash}}),
        resources=(*task.resources, resource),
        notes=(*task.notes, f"Harnesses can read {len(texts):,} passages in {PASSAGES}."),
    )
