"""Tries each part of a sweep before one is paid for."""

import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from meta_harness.api import wiring
from meta_harness.api.checking.calls import try_calls
from meta_harness.api.checking.judge import try_judges
from meta_harness.api.checking.model import measured_item_costs, try_model
from meta_harness.api.checking.scorer import try_scorer
from meta_harness.api.launching.assistants import with_settings_for_assistants
from meta_harness.api.launching.creating import create, has_verifier, try_cheats
from meta_harness.api.launching.launch import Launch, load_tasks, options_for_first_run, starting_sources
from meta_harness.api.this_machine import own_python, state
from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import Recording
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.evaluation.guesses import guess_scoring
from meta_harness.evaluation.plan import MeasuredCosts, Plan, make_plan
from meta_harness.evaluation.session import Session
from meta_harness.models.clients import ModelClients
from meta_harness.models.meter import EMBEDDING_PROBE
from meta_harness.models.recorder import CallStore
from meta_harness.records.base import Record
from meta_harness.records.calls import Spend
from meta_harness.records.errors import CapReached, InputError, MetaHarnessError
from meta_harness.records.plain import counted
from meta_harness.records.progress import Progress
from meta_harness.records.task import Task
from meta_harness.scorers.judge import Judges
from meta_harness.scorers.registry import uses_judge
from meta_harness.settings import groups
from meta_harness.settings.composing import compose
from meta_harness.stats.paired import Groups, detectable_gain
from meta_harness.tasks.graded_answers import Graded, read_grades
from meta_harness.tasks.loading import garbage_collection_paused


class CheckResult(Record):
    check: str
    ok: bool
    detail: str
    exit_status: int = 0


class Check:
    def __init__(self, launch: Launch, grades: Path | None = None) -> None:
        self._launch = launch = with_settings_for_assistants(launch)
        self._settings = compose(launch.overrides)
        self._tasks = load_tasks(launch, self._settings)
        self._judged = [task for task in self._tasks if uses_judge(task)]
        self._item_costs: dict[str, Spend] = {}
        self._settings = wiring.compose_for(self._tasks, launch.overrides)
        if grades and len(self._judged) != 1:
            raise InputError("--grades measures a judge. Name exactly one task with `scorer: judge`.")
        self._grades: list[Graded] = read_grades(grades, self._judged[0].origins[0]) if grades else []

    async def run(self) -> list[CheckResult]:
        """A step that fails does not hide the later ones."""
        settings, tasks = self._settings, self._tasks
        # Each step has its name, its method, and whether it applies.
        steps: list[tuple[str, Callable[[], Awaitable[str]], object]] = [
            ("data", self._data, True),
            ("sandbox", self._sandbox, True),
            ("executor", self._executor, settings.executor != "local"),
            ("scorer", self._scorers, True),
            ("cheats", self._cheats, any(map(has_verifier, tasks))),
            ("tools", self._tools, any(map(_has_task_tools, tasks))),
            ("python", self._python, settings.python),
            ("user", self._user, settings.user),
            ("model", self._model, True),
            ("models", self._further_models, settings.models),
            ("embedding", self._embedding, settings.embedding),
            ("judge", self._judges, self._judged),
            ("proposer", self._proposer, True),
            ("cost", self._cost, True),
            ("power", self._power, True),
        ]
        findings = []
        for name, step, applies in steps:
            if not applies:
                continue
            try:
                # Most of a check's time goes to importing a provider's SDK.
                with garbage_collection_paused():
                    findings.append(CheckResult(check=name, ok=True, detail=await step()))
            except MetaHarnessError as error:
                # `evaluate` needs no proposer, so a task can be fit for use before one is set up.
                status = 0 if name == "proposer" and isinstance(error, InputError) else error.exit_status
                findings.append(CheckResult(check=name, ok=False, detail=str(error), exit_status=status))
        return findings

    async def _data(self) -> str:
        return "\n".join(line for task in self._tasks for line in (str(task), *task.notes))

    async def _sandbox(self) -> str:
        name = wiring.working_sandbox(self._settings.sandbox).name
        if name == "none":
            return "Off: harnesses run with all your rights."
        if name == "landlock" and self._settings.sandbox == "auto":
            problem = wiring.sandbox_problem("bubblewrap")
            return f"landlock works. bubblewrap isolates more, but cannot be used: {problem}"
        return f"{name} works."

    async def _executor(self) -> str:
        said: list[str] = []
        async with self._evaluator(said.append):
            return "\n".join(said)

    @asynccontextmanager
    async def _evaluator(self, say: Callable[[str], None] = lambda text: None) -> AsyncIterator[Evaluator]:
        with wiring.temporary_sandbox(self._settings, self._tasks) as sandbox_config:
            calls = CallStore(Recording())
            clients = ModelClients.offline(self._settings.all_models())
            silent = Judges(calls, clients, sandbox_config.scratch.joinpath)
            async with wiring.open_evaluator(
                self._settings, self._tasks, sandbox_config, calls, clients, silent, say
            ) as evaluator:
                yield evaluator

    async def _scorers(self) -> str:
        if not (tasks := [task for task in self._tasks if not uses_judge(task)]):
            return "The rubric can be used; the judge is tried below."
        async with self._evaluator() as evaluator:
            return "\n".join([await try_scorer(task, evaluator.graders[task.spec.name]) for task in tasks])

    async def _cheats(self) -> str:
        with wiring.temporary_sandbox(self._settings, self._tasks) as sandbox_config:
            return "\n".join(
                [await try_cheats(task, sandbox_config) for task in filter(has_verifier, self._tasks)]
            )

    async def _tools(self) -> str:
        async with self._evaluator() as evaluator:
            return "\n".join(
                [await _list_tools(task, evaluator) for task in filter(_has_task_tools, self._tasks)]
            )

    @asynccontextmanager
    async def _temporary_sweep(self) -> AsyncIterator[Session]:
        """Real calls go by the same path as a sweep's, in a sweep that is then thrown away."""
        with tempfile.TemporaryDirectory() as folder:
            launch = replace(
                self._launch, tasks=self._tasks, data=(), out=Path(folder, "sweep"), command="evaluate"
            )
            root = create(replace(launch, is_temporary=True)).root
            try:
                async with wiring.open_session(root, options_for_first_run(launch, Progress())) as session:
                    yield session
            finally:
                state.forget(Archive(root).manifest)

    async def _judges(self) -> str:
        try:
            async with self._temporary_sweep() as session:
                return await try_judges(session, self._grades)
        except CapReached as cap:
            raise InputError(f"{cap} leaves no room to try the judge. Raise it.") from None

    async def _model(self) -> str:
        async with self._temporary_sweep() as session:
            text = await try_model(session)
            self._item_costs = measured_item_costs(session)
            return text

    async def _python(self) -> str:
        packages = own_python.packages_in(self._settings.python)
        return f"Harnesses run in Python {packages.pop('python')}, with {counted(len(packages), 'package')}."

    async def _embedding(self) -> str:
        async with self._temporary_sweep() as session:
            client = session.clients["embedding"]
            with session.recorder(session.archive.other_trace("check"), "check") as recorder:
                reply = await recorder.call(client, EMBEDDING_PROBE)
            return f"{client.settings.name} answered {reply.text}."

    async def _user(self) -> str:
        assert self._settings.user
        return await try_calls("user", self._settings.user, self._settings.budget, with_tools=False)

    async def _further_models(self) -> str:
        models = {key: model for key, model in self._settings.harness_models().items() if key != "model"}
        budget = self._settings.budget
        return "\n".join(
            [await try_calls(key, model, budget, with_tools=False) for key, model in models.items()]
        )

    async def _proposer(self) -> str:
        kind, model = self._settings.proposer.kind, self._settings.proposer.model
        if not model:
            return f"{kind} needs no key."
        proposer, traits, lines = wiring.build_proposer(self._settings), groups.proposer_traits(kind), []
        if try_out := getattr(proposer, "try_out", None):
            with wiring.temporary_sandbox(self._settings, self._tasks) as sandbox_config:
                lines.append(await try_out(sandbox_config))
        if getattr(proposer, "wire_format", None) == "responses":
            model = model.model_copy(update={"api": "responses"})
        # A program of the user's own may have no use for tools.
        with_tools = traits.uses_model and not traits.single_call and kind != "command"
        lines.append(await try_calls("proposer.model", model, self._settings.budget, with_tools=with_tools))
        return " ".join(lines)

    async def _cost(self) -> str:
        return self._plan.shortfall or str(self._plan.model_copy(update={"power": ""}))

    async def _power(self) -> str:
        return self._plan.power or power_of(self._tasks)

    @cached_property
    def _plan(self) -> Plan:
        starting = starting_sources(self._launch, self._settings, self._tasks)
        on = partial(guess_scoring, self._settings, self._tasks, measured=self._item_costs)
        costs = MeasuredCosts(on, "the one item that ran") if self._item_costs else None
        return make_plan(self._settings, self._tasks, len(starting), measured=costs)


def power_of(tasks: Sequence[Task]) -> str:
    splits = [task.splits["heldout"] for task in tasks if task.splits["heldout"]]
    if not splits:
        return "There is no held-out split, so the verdict will be `no evidence`."
    grouped = [Groups.named([item.group for item in split]) for split in splits]
    items, count = sum(map(len, splits)), sum(each.count for each in grouped)
    gain = detectable_gain([each.effective_count for each in grouped])
    power = f"can detect a gain of about {gain:.2f} in a right-or-wrong score, four times in five"
    if tasks[0].spec.metric != "mean":
        power += f" (that is for a mean; {tasks[0].spec.metric} may need more items)"
    if count == items and gain == 1:
        return f"With {counted(items, 'held-out item')}, no gain can be detected reliably. Add rows."
    if count == items:
        return f"{counted(items, 'held-out item')} {power}."
    held = f"{items} held-out items in {counted(count, 'group')}"
    if gain == 1:
        return f"{held} are too little evidence to detect a gain reliably. Add groups, or split the largest."
    return f"{held} {power}, if each group is won or lost whole."


def _has_task_tools(task: Task) -> bool:
    return task.tools is not None


async def _list_tools(task: Task, evaluator: Evaluator) -> str:
    environment = evaluator.environments[task.spec.name]
    remark = f" (irreversible, approval={evaluator.settings.approval})"
    names = [
        tool.name + remark if environment.is_irreversible(tool.name) else tool.name
        for tool in await environment.tools()
    ]
    return f"{task.spec.name}: {', '.join(names)}."
