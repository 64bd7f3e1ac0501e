"""`rescore`: a new sweep with an earlier one's candidates and replies, scored on the mended task."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from meta_harness.api import operations
from meta_harness.api.blocking import block_on
from meta_harness.api.launching.creating import create
from meta_harness.api.launching.earlier import exposure_file, row_history
from meta_harness.api.launching.launch import ConfigFile, Launch, load_tasks, options_for_first_run
from meta_harness.api.named_models import replaced_models
from meta_harness.api.this_machine import state
from meta_harness.api.wiring import OpenOptions
from meta_harness.archive.grid import is_grid
from meta_harness.archive.inheritance import inherited_files
from meta_harness.archive.reader import Archive
from meta_harness.archive.writer import require_unused
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import EarlierEnding
from meta_harness.records.task import SPLITS, Task
from meta_harness.settings.composing import compose
from meta_harness.settings.overrides import Overrides, flatten, is_within
from meta_harness.tasks.mended_labels import with_mended_labels
from meta_harness.tasks.row_history import placed_items

BEFORE_RESCORE = ", before `rescore`"


def rescore(
    sweep: Path,
    tasks: Sequence[str | Path],
    data: Sequence[Path],
    out: Path,
    options: OpenOptions,
    labels: Path | None = None,
) -> Path:
    """The earlier sweep is only read. If its search had ended, the new one goes on to a verdict.

    `labels` is the report's file of mended labels. Without `tasks`, it mends the rows that the sweep has frozen.
    """
    uses_frozen_rows = bool(labels and not tasks)
    if uses_frozen_rows and (data or any(key.startswith("splits.") for key in options.overrides)):
        raise InputError("--data and `splits` need the task's folder. Name it beside --labels.")
    archive = _opened(sweep, None if uses_frozen_rows else tasks, out, options)
    ending = _ending_of(archive)
    own = _settings_of(archive, options.overrides)
    if ending:
        own["iterations"] = ending.iterations
    launch = ConfigFile(overrides=own).apply_to(
        Launch(tasks, overrides=options.overrides, out=out, data=data)
    )
    mended = list(archive.tasks) if uses_frozen_rows else _loaded_again(archive, launch)
    if labels:
        mended = with_mended_labels(mended, labels.expanduser())
    mended = [
        replace(after, inherited_run_hash=before.run_hash)
        for before, after in zip(archive.tasks, mended, strict=True)
    ]
    launch = replace(
        launch,
        tasks=mended,
        data=(),
        harnesses=[Proposal(c.name, archive.harness(c)) for c in archive.candidates() if c.is_starting],
        baseline=archive.manifest.baseline,
        blocks=archive.blocks(),
        command=archive.manifest.command,
        rescored_from=archive.manifest.id,
        earlier_ending=ending,
        made_from=archive.manifest,
        inherited=inherited_files(archive) | exposure_file([archive], mended),
    )
    root, notes, _ = create(launch)
    _remember_folders(archive, Archive(root))
    options.progress.began(root)
    for line in (*notes, *map(_changes, archive.tasks, mended), "Only requests that are new are paid for."):
        options.progress.say(line)
    if labels:
        options.progress.say(
            f"The task's own files are unchanged. For later sweeps, mend the rows that {labels} names."
        )
    first_run = options_for_first_run(launch, options.progress)
    if ending:
        block_on(operations.run_to_end(root, first_run))
    else:
        block_on(operations.score_without_searching(root, first_run))
    return root


def _ending_of(archive: Archive) -> EarlierEnding | None:
    """Return how the sweep's search ended, or None if it has not."""
    ending = archive.result() or archive.pick()
    if not ending:
        return None
    ended_by = ending.ended_by.removesuffix(BEFORE_RESCORE) + BEFORE_RESCORE
    return EarlierEnding(iterations=archive.next_iteration() - 1, ended_by=ended_by)


def _opened(sweep: Path, tasks: Sequence[str | Path] | None, out: Path, options: OpenOptions) -> Archive:
    if is_grid(sweep):
        raise InputError(f"{sweep} is a grid. Rescore the sweeps in its folders one by one.")
    archive = Archive(sweep)
    names = [task.name for task in archive.manifest.tasks]
    if tasks is not None and len(tasks) != len(names):
        raise InputError(f"Name the folder of each of the sweep's tasks, in this order: {', '.join(names)}.")
    if out.expanduser().resolve().is_relative_to(archive.root):
        raise InputError(f"{out} is inside the sweep. Choose another --out.")
    require_unused(out.expanduser())
    state.require_trust(archive.manifest, options.confirm)
    archive.require_unaltered()
    return archive


def _settings_of(archive: Archive, given: Overrides) -> Overrides:
    """The sandbox and the executor are never taken from a sweep."""
    tree = archive.manifest.settings.model_dump(exclude={"sandbox", "executor"})
    if tree["embedding"]:
        del tree["embedding"]["kind"]
    absent_roles = {"judge", "heldout_judge", "user", "embedding", "proposer.model"}
    stored = {
        key: value for key, value in flatten(tree).items() if not (key in absent_roles and value is None)
    }
    outdated = list(replaced_models(archive.manifest, given))
    for key, model in archive.manifest.settings.all_models().items():
        if given.get(f"{key}.name", model.name) != model.name:
            outdated.append(f"{key}.folder" if model.is_local else f"{key}.price")
    stored |= state.state_of(archive.manifest).folders
    return {
        key: value
        for key, value in stored.items()
        if not any(is_within(key, section) for section in outdated)
    }


def _loaded_again(archive: Archive, launch: Launch) -> list[Task]:
    history = replace(row_history([archive]), keeps_ids=True)
    histories = [replace(history, items=tuple(placed_items([task]))) for task in archive.tasks]
    loaded = load_tasks(launch, compose(launch.overrides), histories)
    for before, after in zip(archive.tasks, loaded, strict=True):
        if not _ids(before) & _ids(after):
            raise InputError(
                f"The task {after.spec.name} has none of the rows of {before.spec.name}, so there is nothing to "
                "rescore. Check the order of the tasks, or start from this sweep with `run --from`."
            )
    return loaded


def _ids(task: Task) -> set[str]:
    return {item.id for split in SPLITS for item in task.splits[split]}


def _changes(before: Task, after: Task) -> str:
    answers = {item.id: (item.target, item.accepted) for _, item in placed_items([before])}
    kept = [item for _, item in placed_items([after]) if item.id in answers]
    mended = sum(answers[item.id] != (item.target, item.accepted) for item in kept)
    return (
        f"{after.spec.name}: {len(kept)} rows keep their splits, and {mended} of them have another target. "
        f"{len(_ids(after)) - len(kept)} are new, and {len(answers) - len(kept)} are gone."
    )


def _remember_folders(earlier: Archive, new: Archive) -> None:
    """`export --branch` needs the starting harnesses' folders, and sandboxes must go on hiding the task's files."""
    before, now = state.state_of(earlier.manifest), state.state_of(new.manifest)
    folders = {"origins": before.origins, "hide": tuple(dict.fromkeys([*now.hide, *before.hide]))}
    state.remember(new.manifest, now.model_copy(update=folders))
