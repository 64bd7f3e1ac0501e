"""`HarnessRunner` loads a harness, lets it learn, runs it on problems, and answers what it asks of the host.

A sweep (`evaluation.py`) and an exported package (`export/runtime/host.py`) both run harnesses with it.
"""

import base64
import binascii
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from meta_harness.environments.conversation import UserConversation
from meta_harness.gateway.history import SentHistory
from meta_harness.gateway.server import HttpRequest
from meta_harness.models.clients import ModelClient, ModelClients, NamedModel
from meta_harness.models.image_access import ImageAccess, refusal_of
from meta_harness.models.recorder import CallRecorder, derive_seed
from meta_harness.records.base import Files, Json
from meta_harness.records.calls import HarnessRequest, Request, ToolSpec, WireFormat
from meta_harness.records.errors import InputError, Outage, Rejected
from meta_harness.records.resource import Resource
from meta_harness.records.settings import FURTHER
from meta_harness.runtime.images import as_base64, hash_of, tag_of
from meta_harness.runtime.messages import FilesRequest, ImageRequest, ModelRequest, ToolRequest, UserRequest
from meta_harness.workers.executor import Executor, Fault, Job, JobAnswer, JobLimit, JobMethod, JobRequest
from meta_harness.workers.program import Program

LOAD_STEP = "load"
"""The name under which a trace holds the loading of a harness."""


@dataclass(frozen=True)
class HostServices:
    """What a harness can use during one item or learning step."""

    recorder: CallRecorder
    clients: ModelClients[ModelClient]
    call_tool: Callable[[ToolRequest], Awaitable[str]] | None = None
    starting: bool = False
    """Whether it is a starting harness, whose gateway requests the sweep's settings must be able to serve."""
    is_users_code: bool = False
    """Whether it is a starting harness in any stage. The sweep then has to provide the models that it names."""
    images: ImageAccess = field(default_factory=ImageAccess)
    history: SentHistory | None = None
    """What the same work has sent through the gateway before."""
    conversation: UserConversation | None = None

    async def answer(self, request: JobRequest) -> JobAnswer:
        """What the harness did wrong comes back as an error. Faults that are not its own are raised."""
        match request:
            case ModelRequest():
                return await self._call_model(request)
            case ImageRequest():
                if request.hash not in self.images:
                    return {"error": refusal_of(request.hash)}
                return {"data": as_base64(self.images[request.hash])}
            case ToolRequest():
                if not self.call_tool:
                    return {"result": "Error: tools work only in solve."}
                return {"result": await self.call_tool(request)}
            case UserRequest():
                if not self.conversation:
                    return {"error": "there is a user only in solve, and only if the task has `user:`."}
                return {"reply": await self.conversation.say(request.text)}
            case FilesRequest():
                return {"error": "only a task's scorer gets the item's files"}
            case HttpRequest():
                from meta_harness.gateway.service import Gateway

                main = self.clients["model"]
                gateway = Gateway(
                    self.recorder,
                    main,
                    policy="harness",
                    choose=self._model_for_sdk,
                    starting=self.starting,
                    images=self.images,
                    history=self.history,
                )
                return await gateway.answer(request)

    def _model_for_sdk(self, name: str, kind: WireFormat) -> tuple[str, ModelClient | None]:
        if not (key := self.clients.key_for_sdk(NamedModel(name, kind, self.starting or self.is_users_code))):
            raise self._lacks_model(name)
        if (client := self.clients.get(key)) and name:
            self.recorder.note_swap(name, client.settings.name)
        return _short_name(key), client

    def _lacks_model(self, name: str) -> Exception:
        """The harness is not told, because a fallback of its own would be scored as if the model existed."""
        names = ", ".join(
            _short_name(k) or self.clients[k].settings.name for k in self.clients.harness_keys()
        )
        problem = f"asks for the model {name[:100]!r}, and the sweep has only: {names}"
        if self.starting:
            return InputError(
                f"A starting harness {problem}. Start a new sweep that declares it, as in "
                f"models.{name[:100]}.name=MODEL."
            )
        if self.is_users_code:
            # To fail the baseline's item would make any other candidate look better.
            return Outage(f"A starting harness {problem}.")
        return Fault("model", f"it {problem}")

    async def _call_model(self, asked: ModelRequest) -> Json:
        try:
            wanted = HarnessRequest.model_validate(asked.request)
            if not (key := self.clients.key_for(wanted.model)):
                raise self._lacks_model(wanted.model)
            request = Request(**dict(wanted)).model_copy(update={"model": _short_name(key)})
            request = self._with_images(self.recorder.without_foreign_blocks(request), asked.images)
            reply = await self.recorder.call(self.clients[key], request, asked.branch)
        except ValidationError as error:
            first = error.errors()[0]
            return {"error": f"ctx.model: {'.'.join(map(str, first['loc']))}: {first['msg']}"}
        except (Rejected, binascii.Error) as rejection:
            return {"error": str(rejection)}
        message = reply.message.model_dump(exclude_defaults=True)
        return {"message": message, "stop_reason": reply.stop_reason, "usage": reply.usage.model_dump()}

    def _with_images(self, request: Request, uploads: Sequence[str]) -> Request:
        images = self.images.for_one_request()
        for data in (base64.b64decode(upload.encode(errors="replace")) for upload in uploads):
            if (known_as := images.add(data)) != hash_of(data):
                request = _with_text_replaced(request, tag_of(hash_of(data)), tag_of(known_as))
        return images.attach(request)


def _with_text_replaced(request: Request, old: str, new: str) -> Request:
    messages = (m.model_copy(update={"content": m.content.replace(old, new)}) for m in request.messages)
    return request.model_copy(
        update={"system": request.system.replace(old, new), "messages": tuple(messages)}
    )


def _short_name(key: str) -> str:
    """Return what `Request.model` holds for the model of this key."""
    return key.removeprefix(FURTHER) if key.startswith(FURTHER) else ""


class HarnessRunner:
    """One harness in one trial. Its methods raise Fault if the harness crashes or passes a limit."""

    def __init__(
        self,
        executor: Executor,
        files: Files,
        resources: Sequence[Resource],
        *,
        seed: int,
        trial: int,
        is_scored: bool,
    ) -> None:
        """`is_scored` makes an item start over if the harness gives up waiting for a slow reply."""
        self._program = Program(executor, files, derive_seed(seed, LOAD_STEP, trial), resources)
        self._seed = seed
        self._is_scored = is_scored

    async def load(
        self, services: HostServices, task: Json, tools: Sequence[ToolSpec], python: str | None
    ) -> bool:
        """Import and construct the harness, with `task` as `ctx.task`. Return whether it has a `learn` method."""
        arguments = {"task": task, "tools": [tool.model_dump() for tool in tools]}
        return bool(await self._prepare(services, "harness", arguments, python))

    async def learn(self, services: HostServices, examples: Sequence[Json]) -> None:
        rows = [{**row, "images": services.images.hashes_in(row["input"])} for row in examples]
        await self._prepare(services, "learn", {"examples": rows})

    async def solve(self, problem: str, begin_attempt: Callable[[], HostServices]) -> str:
        """Return the harness's answer. `begin_attempt` is called again if the item has to start over."""

        def job() -> Job:
            services = begin_attempt()
            return self._job(
                services, "solve", {"problem": problem, "images": services.images.hashes_in(problem)}, "item"
            )

        answer = await self._program.run(job)
        if not isinstance(answer, str):
            raise Fault("answer", "the answer is not text")
        return answer

    async def close(self) -> None:
        await self._program.close()

    async def _prepare(
        self, services: HostServices, method: JobMethod, arguments: Json, python: str | None = None
    ) -> Any:
        """Run a step whose effects last. If another process has to repeat it, the trace omits the repeat."""

        def job(recorder: CallRecorder) -> Job:
            step = self._job(replace(services, recorder=recorder), method, arguments, "learn")
            return replace(step, python=python)

        return await self._program.prepare(
            job(services.recorder), lambda: job(services.recorder.for_repeat())
        )

    def _job(self, services: HostServices, method: JobMethod, arguments: Json, limit: JobLimit) -> Job:
        recorder = services.recorder
        seed = recorder.seed(self._seed)
        return Job(method, arguments, seed, limit, services.answer, recorder.note, is_scored=self._is_scored)
