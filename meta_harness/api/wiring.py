"""Builds a sweep's parts from its settings, and takes them down again."""

import copy
import os
import resource
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dotenv import find_dotenv

from meta_harness.api.named_models import NamedModels
from meta_harness.api.this_machine import own_python, state
from meta_harness.api.this_machine.migration import migrate
from meta_harness.archive.files import remove_tree
from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import ReplyCache
from meta_harness.archive.trace import TraceWriter
from meta_harness.archive.writer import Writer
from meta_harness.environments.episode import Approver
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.evaluation.session import Session
from meta_harness.metrics import permission
from meta_harness.models.accounts import Accounts
from meta_harness.models.base import Provider
from meta_harness.models.clients import ModelClient, ModelClients
from meta_harness.models.images import takes_images
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.private_calls import PrivateCalls
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.proposers.base import Proposer
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.events import Paused
from meta_harness.records.progress import Progress
from meta_harness.records.settings import ModelSettings, Settings, role_of
from meta_harness.records.task import Task
from meta_harness.sandbox.base import Sandbox
from meta_harness.scorers.judge import Judges
from meta_harness.scorers.registry import uses_judge
from meta_harness.search.iteration import hand_over
from meta_harness.search.steps import Search
from meta_harness.settings import groups
from meta_harness.settings.composing import compose, local_paths, require_caps_that_hold
from meta_harness.settings.overrides import Overrides
from meta_harness.settings.reopening import reopened
from meta_harness.stats.registry import is_task_function
from meta_harness.workers.executor import Executor, SandboxConfig


@dataclass(frozen=True)
class OpenOptions:
    """How the caller wants an existing sweep opened."""

    overrides: Overrides
    progress: Progress
    confirm: state.Confirm | None = None


def working_sandbox(name: str) -> Sandbox:
    """Return the chosen sandbox, or raise if it does not work on this machine."""
    return _probed_sandbox(name, os.environ.get("PATH"))


@cache
def _probed_sandbox(name: str, search_path: str | None) -> Sandbox:
    """The probe starts a process, so one that passed is not repeated. `search_path` decides which bwrap runs."""
    sandbox: Sandbox = groups.implementation("sandbox", name)()
    if problem := sandbox.problem():
        raise MetaHarnessError(problem)
    return sandbox


def sandbox_problem(name: str) -> str | None:
    """Say why a sandbox does not work on this machine, with the remedy if that is known."""
    sandbox: Sandbox = groups.implementation("sandbox", name)()
    return sandbox.problem()


def compose_for(tasks: Sequence[Task], overrides: Overrides, *, proposing: bool = True) -> Settings:
    """Return a new sweep's settings, with the judges and the simulated user that its tasks need."""
    with_user = any(task.spec.has_user for task in tasks)
    return compose(overrides, proposing=proposing, judged=any(map(uses_judge, tasks)), with_user=with_user)


def build_provider(model: ModelSettings) -> Provider:
    provider: Provider = groups.implementation("model", model.kind)(model)
    return provider


def build_models(settings: Settings) -> dict[str, Provider]:
    """Build each model's provider. This makes no call, but raises if a key or a price is missing."""
    models = {key: build_provider(model) for key, model in settings.all_models().items()}
    require_caps_that_hold(settings)
    return models


def require_models_for_images(settings: Settings, tasks: Sequence[Task]) -> None:
    """Raise if a model that has to see a task's images is known to take none."""
    models = settings.all_models()
    for task in (task for task in tasks if task.spec.has_images):
        for key in ("model", "judge", "heldout_judge") if uses_judge(task) else ("model",):
            model = models.get(key)
            if model and not takes_images(model, groups.implementation("model", model.kind)):
                raise InputError(
                    f"Task {task.spec.name} has images, and {key}={model.kind} ({model.name}) takes none. Choose "
                    f"a vision model, such as {key}=anthropic, or one on your own server with {key}=openai "
                    f"{key}.base_url=URL {key}.name=NAME."
                )


def build_proposer(settings: Settings) -> Proposer:
    proposer: Proposer = groups.implementation("proposer", settings.proposer.kind)(settings)
    return proposer


def paths_to_hide(paths: Iterable[Path | str]) -> tuple[Path, ...]:
    """`paths`, the working folder and the `.env` file. A sandbox must hide them even under a system folder."""
    here = [Path.cwd()] if len(Path.cwd().parts) > 2 else []
    return tuple(dict.fromkeys(map(Path, filter(None, (*paths, *here, find_dotenv(usecwd=True))))))


@contextmanager
def scratch_folder(key: str) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=f"meta-harness-{key}-")).resolve()
    try:
        yield folder
    finally:
        remove_tree(folder)


@contextmanager
def temporary_sandbox(settings: Settings, tasks: Sequence[Task]) -> Iterator[SandboxConfig]:
    """For trying the tasks' own code before there is a sweep."""
    hide = paths_to_hide(origin for task in tasks for origin in task.origins)
    with scratch_folder("check") as scratch:
        yield SandboxConfig(working_sandbox(settings.sandbox), scratch, hide, settings.limits, {})


def _clear_leftovers(key: str) -> None:
    """Remove the scratch folders of a killed process. The caller holds the lock, so that process is gone."""
    for folder in Path(tempfile.gettempdir()).glob(f"meta-harness-{key}-*"):
        if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
            remove_tree(folder)


def _load_own_metric(settings: Settings, tasks: Sequence[Task], sandbox_config: SandboxConfig) -> None:
    """Whoever runs a task's harnesses and scorer runs its metric too."""
    if any(is_task_function(task.spec.metric) for task in tasks):
        from meta_harness.metrics.function import require_working  # It loads NumPy.

        permission.allow(tasks, settings.sandbox, sandbox_config.hide)
        require_working(tasks)


@asynccontextmanager
async def open_evaluator(
    settings: Settings,
    tasks: Sequence[Task],
    sandbox_config: SandboxConfig,
    calls: CallStore,
    clients: ModelClients[ModelClient],
    judges: Judges | None = None,
    say: Callable[[str], None] = lambda text: None,
    user_calls: PrivateCalls | None = None,
) -> AsyncIterator[Evaluator]:
    with suppress(ValueError):  # Every item in flight holds a few descriptors.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, 1024 + 12 * settings.model.concurrency)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))
    _load_own_metric(settings, tasks, sandbox_config)
    executor: Executor = groups.implementation("executor", settings.executor)(sandbox_config)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(executor.close)
        await executor.open(settings.python, say)
        evaluator = Evaluator(settings, tasks, sandbox_config, executor, calls, clients, judges, user_calls)
        stack.push_async_callback(evaluator.close)
        yield evaluator


def sandbox_config_for(archive: Archive, sandbox: Sandbox, scratch: Path) -> SandboxConfig:
    hide = paths_to_hide([archive.root, *state.state_of(archive.manifest).hide])
    return SandboxConfig(sandbox, scratch, hide, archive.manifest.settings.limits, archive.blocks())


def _checked_settings(writer: Writer, options: OpenOptions) -> tuple[Settings, dict[str, Provider]]:
    state.require_trust(writer.manifest, options.confirm)
    writer.require_unaltered()
    folders = dict(state.state_of(writer.manifest).folders)
    if options.overrides.keys() & {"proposer.model", "proposer.model.name"}:
        folders.pop("proposer.model.folder", None)  # That folder holds the model that is being replaced.
    stored, is_search = writer.manifest.settings, writer.manifest.command == "run"
    settings = reopened(stored, folders | options.overrides, proposing=is_search)
    if settings.proposer.kind != stored.proposer.kind:
        build_proposer(settings).check([Proposal(c.name, writer.harness(c)) for c in writer.candidates()])
    own_python.require_unchanged(writer.manifest, settings.python)
    return settings, build_models(settings)


def _store_settings(writer: Writer, settings: Settings) -> None:
    """Save changed settings. `sandbox=none` stays on record for good, and `unfinished` is never saved."""
    settings = settings.model_copy(update={"unfinished": "ask"})
    stored = writer.manifest.settings
    kept = settings.model_copy(update={"sandbox": "none"}) if stored.sandbox == "none" else settings
    if settings.proposer.identity != stored.proposer.identity:
        hand_over(writer)
    if kept.model_dump() != stored.model_dump():
        writer.change_settings(kept)
    folders = local_paths(settings)
    state.remember(writer.manifest, state.state_of(writer.manifest).model_copy(update={"folders": folders}))


@asynccontextmanager
async def open_session(root: Path, options: OpenOptions) -> AsyncIterator[Session]:
    """Lock a sweep for writing, and build all that running it needs."""
    async with AsyncExitStack() as stack:
        writer = stack.enter_context(closing(Writer(root)))
        settings, models = _checked_settings(writer, options)
        key = state.location_key(writer)
        sandbox = working_sandbox(settings.sandbox)
        migrate(writer)
        _store_settings(writer, settings)
        _clear_leftovers(key)
        sandbox_config = sandbox_config_for(writer, sandbox, stack.enter_context(scratch_folder(key)))
        permission.allow(writer.tasks, settings.sandbox, sandbox_config.hide, remember=True)
        reply_cache = stack.enter_context(
            closing(ReplyCache(writer.all_traces(), state.reply_cache_file(writer)))
        )
        ledger = Ledger(settings.budget, reply_cache.spent, reply_cache.elapsed, options.progress.spent)
        options.progress.spent(ledger.total)
        calls = CallStore(reply_cache, ledger.elapsed, writer.images.keep)
        own_trace = stack.enter_context(closing(TraceWriter(writer.other_trace("host"))))
        record = CallRecorder(calls, own_trace, None, "host", 0).write
        if settings.budget.seconds is not None:
            stack.callback(record, Paused())
        meters: dict[str, MeteredClient] = {}
        accounts = Accounts(options.progress.say)

        def connect(name: str, model: ModelSettings, provider: Provider | None = None) -> None:
            provider = provider or build_provider(model)
            stack.push_async_callback(provider.close)
            meters[name] = MeteredClient(provider, model, role_of(name), ledger, record, accounts.of(model))

        for name, provider in models.items():
            connect(name, settings.all_models()[name], provider)
        named = copy.copy(writer.manifest.named_models)
        clients = ModelClients(meters, named)
        judges = Judges(calls, clients, writer.judge_trace) if settings.judge else None
        user_calls = PrivateCalls(calls, clients, writer.user_trace)
        evaluator = await stack.enter_async_context(
            open_evaluator(
                settings,
                writer.tasks,
                sandbox_config,
                calls,
                clients,
                judges,
                options.progress.say,
                user_calls,
            )
        )
        evaluator.approver = Approver(settings, options.progress.approve)
        session = Session(writer, sandbox_config, evaluator, ledger, clients, options.progress)
        if named is not None:
            clients.route_new_name = NamedModels(session, named, connect).route
        yield session


def search_on(session: Session) -> Search:
    archive = session.archive
    if archive.manifest.takes_proposals:
        folder = state.external_workspace(archive)
    else:
        folder = session.sandbox_config.scratch / "workspace"
    return Search(session, build_proposer(session.settings), folder)
