"""Every message that a worker can send to the host, and the channel that carries them.

A message travels as one line of JSON, in which `op` names its type. The host parses each line into one of these
same types (see `workers/channel.py`), and fails the job if it is anything else.
"""

import itertools
import json
import socket
import threading
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Json = dict[str, Any]


@dataclass
class ModelRequest:
    """A call of `ctx.model`. The host answers with the reply, or with an `error` for the harness to raise."""

    branch: str
    request: Json
    images: list[str] = field(default_factory=list)
    """The files, in base64, of the images in the request that the harness has made itself."""
    op: Literal["model"] = "model"


@dataclass
class ImageRequest:
    """Asks for the file of an image. The host answers with its `data` in base64, or with an `error`."""

    hash: str
    op: Literal["image"] = "image"


@dataclass
class ToolRequest:
    """A call of one of `ctx.tools`. The host answers with its `result`."""

    branch: str
    name: str
    arguments: Json
    op: Literal["tool"] = "tool"


RUN_PROGRAM = "ctx.run"
"""`ctx.run` travels as a call of the tool of this name, which `ctx.tools` never lists."""


@dataclass
class UserRequest:
    """A call of `ctx.user`. The host answers with the user's `reply`, or with an `error` for the harness to raise."""

    text: str
    op: Literal["user"] = "user"


@dataclass
class FilesRequest:
    """A task's scorer asks for the item's final `files`, which come in base64."""

    op: Literal["files"] = "files"


@dataclass
class LogEntry:
    branch: str
    name: str
    data: Json
    op: Literal["log"] = "log"


@dataclass
class JobStarted:
    op: Literal["started"] = "started"


@dataclass
class StoppedWaiting:
    """The code has let a timeout of its own expire, and goes on without one of its threads."""

    op: Literal["stopped_waiting"] = "stopped_waiting"


@dataclass
class JobDone:
    value: Any
    forkable: bool
    """Whether the process is still safe to fork."""
    op: Literal["done"] = "done"


@dataclass
class JobFailed:
    kind: str
    reason: str
    traceback: str = ""
    op: Literal["failed"] = "failed"


WorkerRequest = ModelRequest | ImageRequest | ToolRequest | UserRequest | FilesRequest
"""The messages that the host answers."""
WorkerNotice = LogEntry | JobStarted | StoppedWaiting | JobDone | JobFailed
"""The messages that it only reads."""


class Host(Protocol):
    """The host, as code in a worker sees it."""

    def ask(self, request: WorkerRequest) -> Json: ...

    def tell(self, notice: WorkerNotice) -> None: ...


class HostChannel:
    """One process's end of its socket to the host.

    Many threads may use it at once. It has no thread of its own, so that the process can still fork.
    """

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._lines = self._socket.makefile("rb")
        self._request_ids = itertools.count()
        self._sending = threading.Lock()
        self._turn = threading.Condition()
        self._reading = False
        self._answers: dict[int, Json] = {}

    def tell(self, notice: WorkerNotice) -> None:
        self._send(vars(notice))

    def ask(self, request: WorkerRequest) -> Json:
        """Send a request and wait for its answer. Waiting threads take turns to read answers for all."""
        request_id = next(self._request_ids)
        self._send({**vars(request), "id": request_id})
        while self._take_turn_to_read(request_id):
            answer = self.receive()
            with self._turn:
                self._answers[answer["id"]] = answer
                self._reading = False
                self._turn.notify_all()
        return self._answers.pop(request_id)

    def receive(self) -> Json:
        line = self._lines.readline()
        if not line:
            raise SystemExit("the host has gone")
        message: Json = json.loads(line)
        return message

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def _send(self, fields: Json) -> None:
        line = json.dumps(fields, allow_nan=False).encode() + b"\n"
        with self._sending:
            self._socket.sendall(line)

    def _take_turn_to_read(self, request_id: int) -> bool:
        """Wait until this thread has to read (True), or another has read its answer (False)."""
        with self._turn:
            self._turn.wait_for(lambda: request_id in self._answers or not self._reading)
            if request_id in self._answers:
                return False
            self._reading = True
            return True
