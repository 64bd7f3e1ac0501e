"""`transfer`: scores a sweep's winner against its baseline with other models and on other tasks."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from meta_harness.api.grid import combinations, parse_axes, run_cells, shares
from meta_harness.api.launching.creating import free_folder
from meta_harness.api.launching.earlier import require_unexposed
from meta_harness.api.launching.launch import Launch, load_tasks
from meta_harness.api.named_models import replaced_models
from meta_harness.api.this_machine import own_python, state
from meta_harness.api.wiring import OpenOptions
from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.task import Task
from meta_harness.settings.composing import compose
from meta_harness.settings.overrides import flatten


def start_transfer(
    sweep: Path,
    names: Sequence[str],
    settings: Sequence[str],
    data: Sequence[Path],
    out: Path | None,
    options: OpenOptions,
) -> Path:
    """Score a sweep's winner against its baseline with other models and on other tasks.

    Each row of the table is a small sweep of its own, which can be resumed and reproduced like any other.
    """
    archive = Archive(sweep)
    state.require_trust(archive.manifest, options.confirm)
    if not (result := archive.result()) or not result.winner or result.winner == result.baseline:
        raise InputError(f"{sweep} has no winner other than its baseline, so there is nothing to transfer.")
    archive.require_unaltered()
    fixed, axes = parse_axes(settings)
    if not names and not any(key.startswith("model") for key in (*fixed, *axes)):
        raise InputError("Name other tasks, or another model, such as model.name=claude-sonnet-5-6.")
    if "controls" in fixed | axes:
        raise InputError("A transfer has no search scores, so it runs no controls. Leave `controls` out.")
    own = _inherited(archive, (fixed | axes).keys())
    own["python"] = own_python.named(archive.manifest, fixed)
    own_python.require_unchanged(archive.manifest, own["python"])
    common = flatten(own) | {"controls": False, "splits.seed": archive.manifest.settings.splits.seed} | fixed
    loaded = load_tasks(Launch(names, data=data), compose(common, proposing=False)) if names else []
    require_unexposed(archive, loaded)
    groups: list[Sequence[Task]] = [[task] for task in loaded] or [archive.tasks]
    if lacking := [tasks[0].spec.name for tasks in groups if not any(t.splits["heldout"] for t in tasks)]:
        raise InputError(f"Task {lacking[0]} has no held-out items to measure a transfer on.")
    cells = [(values, tasks) for values in combinations(axes) for tasks in groups]
    common |= shares(compose(common, proposing=False).budget, len(cells))
    pair = [archive.find(name) for name in filter(None, (result.baseline, result.winner))]
    harnesses = [Proposal(c.name, archive.harness(c), c.hypothesis) for c in pair]
    launches = [
        (
            {**values, "task": tasks[0].spec.name},
            Launch(
                tasks,
                harnesses,
                common | flatten(values),
                blocks=archive.blocks(),
                command="transfer",
                made_from=archive.manifest,
            ),
        )
        for values, tasks in cells
    ]
    return run_cells("transfer", launches, out or free_folder("transfer"), options.progress)


def _inherited(archive: Archive, given: Collection[str]) -> dict[str, Any]:
    """The sweep's settings, without what belongs to a model that is `given` another kind or name."""
    manifest = archive.manifest
    kept = {"trials", "seed", "limits", "approval", "goal", "margin"}
    own = manifest.settings.model_dump(include=kept, exclude_none=True)
    if embedding := manifest.settings.embedding:
        own["embedding"] = embedding.model_dump(exclude={"kind"}, exclude_none=True)
    left_out = {"embedding", "proposer.model", *given, *replaced_models(manifest, given)}
    folders = state.state_of(manifest).folders
    for key, model in manifest.settings.all_models().items():
        if key in left_out:
            continue
        own[key] = model.model_dump(exclude_none=True)
        if f"{key}.name" not in given:
            own[key]["folder"] = folders.get(f"{key}.folder")
        elif not model.is_local:
            own[key].pop("price", None)
    return own
