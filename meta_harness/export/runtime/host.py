"""The host's side of an export: learning is answered from the recipe, and problems by the model.

The user's own tools run in the user's process, and return text.
"""

import asyncio
import functools
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from meta_harness.archive.files import read_folder
from meta_harness.archive.images import ImageFolders
from meta_harness.archive.reply_cache import Recording
from meta_harness.archive.trace import TraceWriter
from meta_harness.environments.base import UserReply
from meta_harness.environments.conversation import UserConversation
from meta_harness.environments.tool_guest.functions import as_text, binder_for, wrong_arguments
from meta_harness.evaluation.harness_runner import LOAD_STEP, HarnessRunner, HostServices
from meta_harness.export.runtime.recipe import IMAGES, TRIAL, Recipe, TaskRecipe
from meta_harness.models.base import Provider
from meta_harness.models.clients import ModelClient, ModelClients
from meta_harness.models.image_access import ImageAccess, TaskImages
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.calls import Spend, ToolSpec
from meta_harness.records.errors import InputError, ProviderDown
from meta_harness.records.events import Answered, Event, Said, Start
from meta_harness.records.resource import Resource
from meta_harness.records.settings import Budget
from meta_harness.runtime.messages import ToolRequest
from meta_harness.workers.executor import SandboxConfig
from meta_harness.workers.local import LocalExecutor

Tool = Callable[..., object]
Tools = Mapping[str, Tool] | Iterable[Tool]
UserFunction = Callable[[str], str | Awaitable[str | None] | None]
"""Gets what the harness says, and returns the user's reply, or None to end the conversation."""


class UserTools:
    """The task's tools are described as they were in the sweep, because those words are part of the prompt."""

    def __init__(self, tools: Tools, expected: Sequence[ToolSpec]) -> None:
        self._tools = dict(tools) if isinstance(tools, Mapping) else {_name(tool): tool for tool in tools}
        specs = {spec.name: spec for spec in expected}
        if missing := [name for name in specs if name not in self._tools]:
            raise InputError(f"This harness needs its task's tools. Pass tools= with: {', '.join(missing)}.")
        specs |= {name: _declared(name, tool) for name, tool in self._tools.items() if name not in specs}
        self.specs = list(specs.values())
        self._binders = {name: _binder(name, tool) for name, tool in self._tools.items()}

    async def call(self, request: ToolRequest) -> str:
        """Arguments and results are converted as in the sweep, or the model would be sent other text."""
        name, arguments = request.name, request.arguments
        try:
            binder = self._binders[name]
            try:
                bound = (
                    binder.validate_python(arguments)
                    if binder
                    else functools.partial(self._tools[name], **arguments)
                )
            except ValidationError as error:
                return wrong_arguments(name, error)
            result = await asyncio.to_thread(bound)
            return as_text(await result if inspect.isawaitable(result) else result)
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}"


def _binder(name: str, tool: Tool) -> TypeAdapter[Callable[[], Any]] | None:
    """None for a callable without usable types, which gets its arguments as they come."""
    try:
        return binder_for(name, tool) if inspect.isroutine(tool) else None
    except (TypeError, ValueError, NameError, RuntimeError):
        return None


def _name(tool: Any) -> str:
    return str(getattr(tool, "name", None) or tool.__name__)


def _declared(name: str, tool: Any) -> ToolSpec:
    if not callable(tool) or not isinstance(getattr(tool, "parameters", None), Mapping):
        raise InputError(f"The tool {name!r} must be callable, with a JSON schema as its `parameters`.")
    description = getattr(tool, "description", None) or inspect.getdoc(tool) or ""
    return ToolSpec(name=name, description=description, parameters=dict(tool.parameters))


class NoTrace(TraceWriter):
    """A trace that writes nothing."""

    def __init__(self) -> None:
        super().__init__(Path())

    def write(self, event: Event) -> int:
        return 0


class ExportHost:
    """Runs an exported harness on one task. `providers` has the keys of `Recipe.all_models()`."""

    def __init__(
        self,
        folder: Path,
        recipe: Recipe,
        task: TaskRecipe,
        providers: Mapping[str, Provider],
        user_tools: UserTools,
        trace: TraceWriter,
        sandbox_config: SandboxConfig,
    ) -> None:
        self._recipe = recipe
        self._task = task
        self._providers = providers
        self._user_tools = user_tools
        self._trace = trace
        self._images = TaskImages(ImageFolders([folder / IMAGES], task.images), set(task.images))
        self._began = time.monotonic()
        self._clients = self._new_clients()
        executor = LocalExecutor(sandbox_config)
        resources = [
            Resource(name, hash, folder / "resources" / hash) for name, hash in task.resources.items()
        ]
        self._runner = HarnessRunner(
            executor,
            read_folder(folder / "harness"),
            resources,
            seed=recipe.seed,
            trial=TRIAL,
            is_scored=False,
        )

    async def learn(self, python: str | None) -> None:
        """Raises NotRecorded if the harness asks anything that it did not ask in the sweep."""
        offline = ModelClients.offline(self._recipe.all_models(), self._recipe.named_models)

        def replaying(step: str) -> HostServices:
            recorder = self._recorder(step, self._task.replies.values())
            return HostServices(recorder, offline, images=ImageAccess(self._images))

        await self._runner.load(replaying(LOAD_STEP), self._task.task, self._user_tools.specs, python)
        for lesson in self._task.lessons:
            await self._runner.learn(replaying(lesson.name), lesson.examples)

    async def solve(
        self, problem: str, item: str, images: Mapping[str, bytes], user: UserFunction | None
    ) -> str:
        clients = self._clients

        def begin_attempt() -> HostServices:
            recorder = self._recorder(item)
            recorder.write(Start(input=problem))
            turns = self._recipe.limits.user_turns
            conversation = (
                UserConversation(FunctionUser(user), problem, turns, recorder.write) if user else None
            )
            return HostServices(
                recorder,
                clients,
                self._user_tools.call,
                images=ImageAccess(self._images, images),
                conversation=conversation,
            )

        try:
            answer = await self._runner.solve(problem, begin_attempt)
        except ProviderDown:
            # A client stays down, which suits a sweep. A service has to outlast an outage.
            self._clients = self._new_clients()
            raise
        self._recorder(item).write(Answered(answer=answer))
        return answer

    async def close(self) -> None:
        try:
            await self._runner.close()
        finally:
            for provider in self._providers.values():
                await provider.close()
            self._trace.close()

    def _new_clients(self) -> ModelClients[ModelClient]:
        ledger = Ledger(Budget(usd=None), {}, 0, lambda total: None)
        record_probe = self._recorder("probe").write
        clients = {
            key: MeteredClient(self._providers[key], settings, "harness", ledger, record_probe)
            for key, settings in self._recipe.all_models().items()
        }
        return ModelClients(clients, self._recipe.named_models)

    def _recorder(self, name: str, replies: Iterable[Event] = ()) -> CallRecorder:
        calls = CallStore(Recording(replies), lambda: time.monotonic() - self._began)
        return CallRecorder(calls, self._trace, self._task.hash, name, TRIAL)


class FunctionUser:
    """In an export, a function of the caller's is the user."""

    used = Spend()

    def __init__(self, function: UserFunction) -> None:
        self._function = function

    async def reply(self, conversation: Sequence[Said]) -> UserReply:
        """What the function raises reaches the caller of `solve`, and never the harness."""
        text = await _in_own_thread(self._function, conversation[-1].text)
        if inspect.isawaitable(text):
            text = await text
        if not isinstance(text, str | None):
            raise InputError(f"The function for the user returned {type(text).__name__}, not text or None.")
        return UserReply(text or "", is_last=text is None)


async def _in_own_thread(function: UserFunction, text: str) -> object:
    """A person may take minutes. That must not use up the tools' threads, or keep Python from exiting."""
    outcome: Future[object] = Future()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(text))
            except StopIteration:  # asyncio cannot pass this one on.
                outcome.set_exception(InputError("The function for the user raised StopIteration."))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(outcome)
