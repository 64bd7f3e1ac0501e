"""Builds a sweep's parts from its settings, and takes them down again."""

import os
import resource
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dotenv import find_dotenv

from meta_harness.api import groups, machine, own_python, places
from meta_harness.api.migration import migrate
from meta_harness.api.overrides import Overrides
from meta_harness.api.settings import local_paths, models_of, reopened, require_caps_that_hold
from meta_harness.archive.files import remove_tree
from meta_harness.archive.journal import Journal
from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import TraceWriter
from meta_harness.archive.writer import Writer
from meta_harness.evaluation.actions import Approver
from meta_harness.evaluation.bench import Bench
from meta_harness.evaluation.executor import Executor, Site
from meta_harness.evaluation.lines import Frozen
from meta_harness.evaluation.scope import Calls, Scope
from meta_harness.evaluation.scorers.judge import Judges
from meta_harness.models.base import Model
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import Meter
from meta_harness.proposers.base import Proposer
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.calls import Role
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Paused
from meta_harness.records.progress import Progress
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task
from meta_harness.sandbox.base import Sandbox
from meta_harness.search.loop import Search
from meta_harness.search.rig import Rig

ROLES: dict[str, Role] = {
    "model": "harness",
    "embedding": "harness",
    "proposer.model": "proposer",
    **dict.fromkeys(groups.JUDGES, "judge"),
}


@dataclass(frozen=True)
class Reopening:
    """How the caller wants an existing sweep opened."""

    overrides: Overrides
    progress: Progress
    confirm: machine.Confirm | None = None


def working_sandbox(choices: dict[str, str]) -> Sandbox:
    sandbox: Sandbox = groups.implementation("sandbox", choices)()
    if problem := sandbox.problem():
        raise MetaHarnessError(problem)
    return sandbox


def build_models(settings: Settings) -> dict[str, Model]:
    """Makes no call, but raises if a key or a price is missing."""
    models = {
        key: groups.implementation("model", {"model": model.kind})(model)
        for key, model in models_of(settings).items()
    }
    require_caps_that_hold(settings)
    return models


def build_proposer(settings: Settings) -> Proposer:
    proposer: Proposer = groups.implementation("proposer", groups.choices_of(settings))(settings)
    return proposer


def private_places(paths: Iterable[Path | str]) -> tuple[Path, ...]:
    """These stay hidden even where they lie under a system folder, as /usr/src/app does in many images."""
    here = [Path.cwd()] if len(Path.cwd().parts) > 2 else []
    return tuple(dict.fromkeys(map(Path, filter(None, (*paths, *here, find_dotenv(usecwd=True))))))


@contextmanager
def scratch_folder(key: str) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=f"meta-harness-{key}-")).resolve()
    try:
        yield folder
    finally:
        remove_tree(folder)


def _clear_leftovers(key: str) -> None:
    """What a killed writer of this sweep left. Holding the lock shows that it is gone."""
    for folder in Path(tempfile.gettempdir()).glob(f"meta-harness-{key}-*"):
        if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
            remove_tree(folder)


@asynccontextmanager
async def open_bench(
    settings: Settings,
    tasks: Sequence[Task],
    site: Site,
    calls: Calls,
    choices: dict[str, str],
    judges: Judges | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> AsyncIterator[Bench]:
    with suppress(ValueError):  # Every item in flight holds a few descriptors.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, 1024 + 12 * settings.model.concurrency)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))
    executor: Executor = groups.implementation("executor", choices)(site)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(executor.close)
        await executor.open(settings.python, say)
        bench = Bench(settings, tasks, site, executor, calls, judges)
        stack.push_async_callback(bench.close)
        yield bench


def site_for(archive: Archive, sandbox: Sandbox, scratch: Path) -> Site:
    hide = private_places([archive.root, *machine.known_about(archive.manifest).hide])
    return Site(sandbox, scratch, hide, archive.manifest.settings.limits, archive.blocks())


def _settle_settings(writer: Writer, how: Reopening) -> tuple[Settings, dict[str, Model]]:
    machine.require_trust(writer.manifest, how.confirm)
    writer.require_unaltered()
    known = machine.known_about(writer.manifest)
    settings = reopened(writer, known.folders | how.overrides)
    own_python.require_unchanged(writer.manifest, settings.python)
    return settings, build_models(settings)


def _store_settings(writer: Writer, settings: Settings) -> None:
    """Once any part has run without a sandbox, the sweep says so for good. `unfinished` holds for one command."""
    settings = settings.model_copy(update={"unfinished": "ask"})
    stored = writer.manifest.settings
    kept = settings.model_copy(update={"sandbox": "none"}) if stored.sandbox == "none" else settings
    if kept.model_dump() != stored.model_dump():
        writer.change_settings(kept)
    folders = local_paths(settings)
    machine.remember(
        writer.manifest, machine.known_about(writer.manifest).model_copy(update={"folders": folders})
    )


@asynccontextmanager
async def open_rig(root: Path, how: Reopening) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        writer = stack.enter_context(closing(Writer(root)))
        settings, models = _settle_settings(writer, how)
        choices, key = groups.choices_of(settings), places.location_key(writer)
        sandbox = working_sandbox(choices)
        migrate(writer)
        _store_settings(writer, settings)
        _clear_leftovers(key)
        site = site_for(writer, sandbox, stack.enter_context(scratch_folder(key)))
        journal = stack.enter_context(closing(Journal(writer.all_traces(), places.journal_cache(writer))))
        ledger = Ledger(settings.budget, journal.spent, journal.elapsed, how.progress.spent)
        how.progress.spent(ledger.total)
        calls = Calls(journal, ledger.elapsed)
        own_trace = stack.enter_context(closing(TraceWriter(writer.other_trace("host"))))
        record = Scope(calls, own_trace, None, "host", 0).write
        if settings.budget.seconds is not None:
            stack.callback(record, Paused())
        meters = {}
        for name, model in models.items():
            stack.push_async_callback(model.close)
            meters[name] = Meter(model, models_of(settings)[name], ROLES[name], ledger, record)
        judge = meters.get("judge")
        judges = (
            Judges(calls, judge, meters.get("heldout_judge", judge), writer.judge_trace) if judge else None
        )
        bench = await stack.enter_async_context(
            open_bench(settings, writer.tasks, site, calls, choices, judges, how.progress.say)
        )
        if settings.embedding:
            bench.embedding = Frozen(meters["embedding"], settings.embedding)
        bench.approver = Approver(settings, how.progress.approve)
        yield Rig(writer, site, bench, ledger, meters["model"], meters.get("proposer.model"), how.progress)


def search_on(rig: Rig) -> Search:
    external = rig.settings.proposer.kind == "external"
    folder = places.outside_workspace(rig.archive) if external else rig.site.scratch / "workspace"
    return Search(rig, build_proposer(rig.settings), Workspace(rig.archive, folder))
