"""The class that an export's users see."""

import asyncio
import atexit
import os
import shutil
import tempfile
import threading
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from meta_harness.archive.files import read_folder, read_record
from meta_harness.archive.trace import TraceWriter
from meta_harness.export.runtime.host import ExportHost, NoTrace, Tools, UserFunction, UserTools
from meta_harness.export.runtime.recipe import RECIPE, Recipe, TaskRecipe
from meta_harness.models.base import Provider
from meta_harness.models.clients import NotRecorded
from meta_harness.models.image_files import UnreadableImage, cleaned
from meta_harness.records.base import digest
from meta_harness.records.errors import InputError, MetaHarnessError, suggestion
from meta_harness.records.settings import ModelSettings
from meta_harness.runtime.images import as_list, file_of, hash_of, problem_with, tag_of
from meta_harness.sandbox.none import NoSandbox
from meta_harness.workers.executor import Fault, SandboxConfig

T = TypeVar("T")


class HarnessError(MetaHarnessError):
    """The harness crashed, passed a limit, or could not be given its model."""


class NotAProblem(InputError, TypeError):
    """What was given to `solve` is not text, or not an image."""


class ExportedHarness:
    """Learns when it is made, without calling the model. Make one and keep it: any thread may use it."""

    folder: Path
    provider_classes: Mapping[str, type[Provider]]
    """By the kind of model."""

    def __init__(
        self,
        task: str | None = None,
        *,
        tools: Tools = (),
        user: UserFunction | None = None,
        trace: Path | str | None = None,
        python: Path | str | None = None,
        models: Mapping[str, Mapping[str, Any]] | None = None,
        **model: Any,
    ) -> None:
        """`trace` is a file to append every event to, and `python` an environment for the harness to run in.

        `user` is the function that `ctx.user` reaches, unless `solve` is given another.
        Further keywords change the main model's settings, and `models` those of further models, by short name.
        """
        self._process = os.getpid()
        self._closed = False
        with _as_harness_errors():
            recipe = _with_models(read_record(self.folder / RECIPE, Recipe), model, models or {})
            task_recipe = _task_recipe(recipe, task)
            providers = {key: self.provider_classes[m.kind](m) for key, m in recipe.all_models().items()}
            user_tools = UserTools(tools, task_recipe.tools)
            if recipe.own_python and not python:
                raise InputError(
                    "The harness needs a Python environment with the packages in environment.txt. "
                    "Name one with --python, or Harness(python=...)."
                )
            python = os.path.abspath(os.path.expanduser(python)) if python else None
        self.description = str(task_recipe.task["description"])
        self.takes_images, self._needs_image = task_recipe.takes_images, task_recipe.needs_image
        self.has_user, self.speaks_first = task_recipe.has_user, task_recipe.speaks_first
        self._user = user
        self._scratch = Path(tempfile.mkdtemp(prefix="harness-")).resolve()
        writer = TraceWriter(Path(trace).resolve()) if trace else NoTrace()
        self._host = ExportHost(
            self.folder, recipe, task_recipe, providers, user_tools, writer, self._sandbox_config(recipe)
        )
        self._slots = asyncio.Semaphore(2 * recipe.model.concurrency)
        # A loop of our own, so that the caller may be inside another.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        atexit.register(self.close)
        try:
            _wait(self._start(self._host.learn(python)))
        except BaseException:
            self.close()
            raise

    def _sandbox_config(self, recipe: Recipe) -> SandboxConfig:
        """An export is code that its user has chosen to install, so it runs without a sandbox."""
        return SandboxConfig(
            NoSandbox(), self._scratch, (), recipe.limits, read_folder(self.folder / "blocks")
        )

    def solve(
        self,
        problem: str = "",
        *,
        images: Any = (),
        item: str | None = None,
        user: UserFunction | None = None,
    ) -> str:
        """Answer a problem. Its `images` are paths, files as bytes, or Pillow images.

        In a conversation, the problem is the user's first message. `user` gets each message of the harness, and
        returns the reply, or None to end.
        Random numbers follow from the problem, or are those of `item` in the sweep, such as `search-007`.
        """
        return _wait(self._submit(problem, item, images, user or self._user))

    def solve_all(self, problems: Iterable[str], *, images: Iterable[Any] | None = None) -> list[str]:
        """Several at once, with the answers in order. The first failure is raised.

        `images` has an entry for each problem: its image, or a list of them.
        """
        problems = list(problems)
        each = [()] * len(problems) if images is None else list(images)
        if len(each) != len(problems):
            raise HarnessError(f"There are {len(problems)} problems, but images for {len(each)}.")
        started: list[Future[str]] = []
        try:
            for problem, own in zip(problems, each, strict=True):
                started.append(self._submit(problem, None, own, self._user))
            return [_wait(future) for future in started]
        finally:
            for future in started:
                future.cancel()

    def _submit(self, problem: str, item: str | None, images: Any, user: UserFunction | None) -> Future[str]:
        if not isinstance(problem, str):
            raise NotAProblem(f"A problem is text, not {type(problem).__name__}.")
        if self._closed or os.getpid() != self._process:
            raise HarnessError("This harness is closed, or was made before a fork. Make a new one.")
        if self.has_user and not callable(user):
            raise HarnessError(
                "This harness talks with a user. Pass user=, a function that gets each of its messages and "
                "returns the reply, or None to end."
            )
        files = [_read_image(image, number) for number, image in enumerate(as_list(images), 1)]
        if self._needs_image and not files:
            raise HarnessError("This harness needs an image. Give one with --image FILE, or images=[...].")
        problem = problem_with((tag_of(image_hash) for image_hash, _ in files), problem)
        return self._start(self._solve(problem, item or f"problem-{digest(problem)[:12]}", dict(files), user))

    async def _solve(
        self, problem: str, item: str, images: Mapping[str, bytes], user: UserFunction | None
    ) -> str:
        async with self._slots:
            return await self._host.solve(problem, item, images, user)

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        """Ends the harness's processes. It also happens when Python exits."""
        if self._closed or os.getpid() != self._process:
            return
        self._closed = True
        atexit.unregister(self.close)
        # An exiting Python starts no more threads. The worker then ends with it.
        with suppress(RuntimeError):
            self._start(self._shut_down()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    async def _shut_down(self) -> None:
        try:
            await _cancel_others()
            await self._host.close()
        finally:
            await _cancel_others()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _read_image(image: Any, number: int) -> tuple[str, bytes]:
    """Return the image's hash and its file, as a sweep would have them."""
    name = image if isinstance(image, str | os.PathLike) else f"Image {number}"
    try:
        data = file_of(image)
        return hash_of(data), cleaned(data)
    except TypeError as error:
        raise NotAProblem(str(error)) from None
    except OSError as error:
        raise HarnessError(f"{name} cannot be read: {error.strerror or error}.") from None
    except UnreadableImage as why:
        raise HarnessError(f"{name} {why}.") from None


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


def _wait(future: Future[T]) -> T:
    try:
        with _as_harness_errors():
            return future.result()
    finally:
        future.cancel()


@contextmanager
def _as_harness_errors() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise HarnessError(f"The harness failed: {fault}\n{fault.event.traceback}".rstrip()) from None
    except NotRecorded:
        raise HarnessError(
            "While learning, the harness made a request that it did not make in the sweep. Its files have "
            "changed, it depends on the clock, or a library differs: install with -c constraints.txt."
        ) from None
    except MetaHarnessError as error:
        # The rest is advice on running a sweep.
        raise HarnessError(str(error).partition("\n")[0]) from None


def _with_models(
    recipe: Recipe, of_main: Mapping[str, Any], of_further: Mapping[str, Mapping[str, Any]]
) -> Recipe:
    for name in of_further.keys() - recipe.models.keys():
        raise InputError(f"The harness has no further model {name!r}. {suggestion(name, recipe.models)}")
    main = _changed(recipe.model, of_main)
    further = {
        name: _changed(model.following(recipe.model, main), of_further.get(name, {}))
        for name, model in recipe.models.items()
    }
    named = recipe.named_models
    if named is not None:
        # The code still gives the names that the models had in the sweep.
        named = {model.name: key for key, model in reversed(recipe.all_models().items())} | named
    return recipe.model_copy(update={"model": main, "models": further, "named_models": named})


def _changed(model: ModelSettings, changes: Mapping[str, Any]) -> ModelSettings:
    known = ModelSettings.model_fields.keys() - {"kind", "price"}
    for name in changes.keys() - known:
        raise InputError(f"The model has no setting {name!r} to change. {suggestion(name, known)}")
    if changes.get("folder"):
        changes = {**changes, "folder": os.fspath(changes["folder"])}
    try:
        return ModelSettings(**{**dict(model), **changes})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"The model's {first['loc'][0]} cannot be used: {first['msg']}.") from None


def _task_recipe(recipe: Recipe, task: str | None) -> TaskRecipe:
    if task is None and len(recipe.tasks) == 1:
        return next(iter(recipe.tasks.values()))
    if task not in recipe.tasks:
        raise InputError(f"Name one of the harness's tasks. {suggestion(task or '', recipe.tasks)}")
    return recipe.tasks[task]
