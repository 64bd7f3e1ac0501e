"""`ctx`: all that a harness can reach."""

import contextvars
import itertools
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .images import Image, ImageTagger
from .messages import RUN_PROGRAM, Host, Json, LogEntry, ModelRequest, ToolRequest, UserRequest

T = TypeVar("T")
RAW_THREAD = "thread"
MOST_THREADS = 64


class ModelError(RuntimeError):
    """The model refused the request, most often because the prompt is too long."""

    __module__ = "ctx"  # As a traceback should name it.


@dataclass(frozen=True)
class Example:
    """A train row. In online learning it also carries what the harness answered, and how that scored."""

    input: str
    target: str | None
    answer: str | None = None
    score: float | None = None
    feedback: str = ""
    images: list[Image] = field(default_factory=list, hash=False)
    """The images whose tags are in `input`."""


@dataclass(frozen=True)
class TaskInfo:
    name: str
    description: str
    labels: list[str]
    short_answers: bool = True
    """False where a judge, tests or the task's own scorer read the answer, which may then be long."""
    several_labels: bool = False
    answer_kind: str = "text"
    """`number`, `math`, `code` (tests or a command check the answer), `choice`, `json` or `text`."""


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json

    def result(self, content: str) -> Json:
        """The message that answers this call."""
        return {"role": "tool", "tool_call_id": self.id, "content": content}


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: list[ToolCall]
    stop_reason: str
    usage: Usage
    message: Json = field(repr=False)
    """Append this to a conversation to continue it."""


@dataclass(frozen=True)
class Branch:
    """A name for a line of work that is the same on every run, whichever thread happens to go first."""

    name: str
    thread: int = field(default_factory=threading.get_ident)
    forks: Iterator[int] = field(default_factory=itertools.count)


_branch: contextvars.ContextVar[Branch] = contextvars.ContextVar("branch")


def enter_branch(name: str = "") -> None:
    _branch.set(Branch(name))


def current_branch() -> Branch:
    """Return this thread's branch. All threads that `ctx.parallel` did not start share the name RAW_THREAD."""
    branch = _branch.get(None)
    return branch if branch and branch.thread == threading.get_ident() else Branch(RAW_THREAD)


@dataclass(frozen=True)
class Tool:
    """One of the task's tools. The host runs it; an error comes back as text that starts with "Error:"."""

    name: str
    description: str
    parameters: Json
    _host: Host = field(repr=False, compare=False)

    def __call__(self, /, **arguments: object) -> str:
        request = ToolRequest(current_branch().name, self.name, _as_json(arguments))
        return str(self._host.ask(request)["result"])

    def __deepcopy__(self, memo: object) -> "Tool":
        return self


@dataclass(frozen=True)
class ProgramResult:
    output: str
    status: int


class Context:
    ModelError = ModelError

    def __init__(self, task: TaskInfo, host: Host) -> None:
        self.task = task
        self.tools: Json = {}
        self.corpus: Sequence[Example] = ()
        self.images: list[Image] = []
        """In `solve`, the images whose tags are in the problem."""
        self._host = host

    def model(
        self,
        prompt: str | Sequence[Mapping[str, Any]],
        *,
        system: str | None = None,
        tools: Iterable[Any] | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        stop: str | Sequence[str] | None = None,
        model: str | None = None,
        images: Any = None,
    ) -> Reply:
        """Ask the sweep's main model, or the further `model` of this name.

        `prompt` is text, or a list of {"role": ..., "content": ...} messages. The model is shown the item's
        images, unless `images` lists others: the task's, files as bytes, paths or Pillow images.
        """
        turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        tagger = ImageTagger()
        try:
            messages = [tagger.in_message(m) for m in ({"role": "system", "content": system}, *turns)]
            tagger.place(messages, images, self.images)
        except ValueError as error:
            raise ModelError(f"ctx.model: {error}.") from None
        instructions = [m["content"] for m in messages if m["role"] == "system"]
        offered = tools.values() if isinstance(tools, Mapping) else tools or ()
        request = {
            "messages": [m for m in messages if m["role"] != "system"],
            "system": "\n\n".join(filter(None, instructions)),
            "tools": [_declared(tool) for tool in offered],
            "max_tokens": max_tokens,
            "temperature": temperature,
            "stop": [stop] if isinstance(stop, str) else list(stop or ()),
            "model": model or "",
        }
        answer = self._host.ask(ModelRequest(current_branch().name, request, [*tagger.uploads.values()]))
        if "error" in answer:
            raise ModelError(answer["error"])
        message = answer["message"]
        calls = [ToolCall(**call) for call in message.get("tool_calls", ())]
        return Reply(message["content"], calls, answer["stop_reason"], Usage(**answer["usage"]), message)

    def run(
        self, command: str, *, input: str = "", env: Mapping[str, str] | None = None, assistant: str = ""
    ) -> ProgramResult:
        """Run a bash command in a terminal item's own folder. Its model calls count as the harness's.

        It finds the harness's files in /harness. `assistant` puts this machine's `claude` or `codex` on its PATH.
        """
        arguments = {"command": command, "input": input, "env": dict(env or {}), "assistant": assistant}
        result = self._host.ask(ToolRequest(current_branch().name, RUN_PROGRAM, arguments))["result"]
        if result.startswith("Error: "):
            raise RuntimeError(f"ctx.run: {result.removeprefix('Error: ')}")
        return ProgramResult(**json.loads(result))

    def parallel(self, *functions: Callable[[], T] | Iterable[Callable[[], T]]) -> list[T]:
        """Run functions at once, given one by one or as a list, and return their results in order."""
        work: list[Callable[[], T]] = []
        for given in functions:
            work += [given] if callable(given) else given
        parent = current_branch()
        prefix = f"{parent.name}/{next(parent.forks)}"

        def run(index: int) -> T:
            enter_branch(f"{prefix}.{index}")
            return work[index]()

        with ThreadPoolExecutor(min(len(work), MOST_THREADS) or 1) as threads:
            started = [threads.submit(contextvars.copy_context().run, run, i) for i in range(len(work))]
        return [future.result() for future in started]

    def user(self, text: str) -> str | None:
        """Say something to the item's user, and return the reply, or None once the conversation is over."""
        if not isinstance(text, str):
            raise TypeError(f"ctx.user takes text, not {type(text).__name__}")
        answer = self._host.ask(UserRequest(text))
        if "error" in answer:
            raise RuntimeError(f"ctx.user: {answer['error']}")
        reply: str | None = answer["reply"]
        return reply

    def log(self, name: str, /, **data: object) -> None:
        """Add an entry to the trace. A value that JSON cannot hold is stored as text."""
        self._host.tell(LogEntry(current_branch().name, str(name), _as_json(data)))


def _declared(tool: Any) -> Json:
    """A tool is a mapping or an object with a name, a description, and its parameters as a JSON schema."""
    if isinstance(tool, Mapping):
        schema = tool.get("parameters") or tool.get("input_schema") or {"type": "object", "properties": {}}
        return {"name": tool["name"], "description": tool.get("description", ""), "parameters": schema}
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def _as_json(data: Json) -> Any:
    return json.loads(json.dumps(data, default=_plain, skipkeys=True), parse_constant=str)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
