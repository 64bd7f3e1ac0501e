"""The provider `local`: a transformers model in this process. Requests that wait together share a batch."""

import asyncio
import importlib.util
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple

from meta_harness.records.calls import Reply, Request
from meta_harness.records.errors import InputError, ProviderDown, Rejected
from meta_harness.records.settings import ModelSettings

if TYPE_CHECKING:
    from meta_harness.models.local_generation import Generator, Prompt


class ModelThread:
    """The one thread on which all local models of a process take turns, a batch at a time.

    Each batch uses every core, so two at once would only slow each other. Loading is not thread-safe either.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        with self._starting:
            if not (self._thread and self._thread.is_alive()):
                # A daemon, because one forward pass can outlast the patience of someone pressing Ctrl-C.
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while True:
            self._jobs.get()()


MODEL_THREAD = ModelThread()


class _Arrival(NamedTuple):
    """A request that the model's thread has not yet turned into a prompt."""

    request: Request
    seed: int
    future: Future[Reply]


class Local:
    def __init__(self, settings: ModelSettings) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise InputError('model=local needs torch and transformers: pip install ".[local]" in a clone.')
        self._settings = settings
        self._lock = threading.Lock()
        self._arrived: list[_Arrival] = []
        self._has_turn = False
        """Whether a turn of this model is queued or running. The lock guards this and `_arrived`."""
        self._closed = threading.Event()
        self._generator: Generator | None = None
        self._waiting: dict[Prompt, Future[Reply]] = {}

    def warm_up(self) -> None:
        """The model is loaded for its first request, since a resumed sweep may need none."""

    async def complete(self, request: Request, seed: int) -> Reply:
        future: Future[Reply] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            self._arrived.append(_Arrival(request, seed, future))
            if not self._has_turn:
                self._has_turn = True
                MODEL_THREAD.submit(self._take_turn)
        return await asyncio.wrap_future(future)

    def _take_turn(self) -> None:
        """Answer one batch. If more requests wait, queue again behind the other models."""
        if self._closed.is_set():
            return
        arrived = []
        try:
            self._generator = self._generator or self._load()
            arrived = self._take_arrived()
            for request, seed, future in arrived:
                try:
                    self._waiting[self._generator.prompt(request, seed)] = future
                except Rejected as rejection:
                    future.set_exception(rejection)
            if self._waiting:
                self._generator.answer_some(list(self._waiting), self._deliver)
        except Exception as error:
            arrived += self._take_arrived()
            self._fail([*self._waiting.values(), *(arrival.future for arrival in arrived)], error)
            self._waiting.clear()
        with self._lock:
            self._has_turn = bool(self._arrived or self._waiting)
            if self._has_turn:
                MODEL_THREAD.submit(self._take_turn)

    def _take_arrived(self) -> list[_Arrival]:
        with self._lock:
            arrived, self._arrived = self._arrived, []
        return arrived

    def _deliver(self, prompt: "Prompt", reply: Reply) -> None:
        self._waiting.pop(prompt).set_result(reply)

    def _load(self) -> "Generator":
        _keep_threads_from_spinning()
        from meta_harness.models.local_generation import Generator

        return Generator(self._settings.folder or self._settings.name, self._settings.extra, self._closed)

    def _fail(self, futures: list[Future[Reply]], error: Exception) -> None:
        cause = f"{type(error).__name__}: {str(error).strip()[:400]}"
        for future in futures:
            if not future.done():
                future.set_exception(ProviderDown(f"The local model {self._settings.name} failed. {cause}"))

    async def close(self) -> None:
        self._closed.set()
        if self._generator or self._has_turn:
            released = threading.Event()
            MODEL_THREAD.submit(lambda: self._release(released))
            released.wait(timeout=1)

    def _release(self, released: threading.Event) -> None:
        self._generator = None
        released.set()


def _keep_threads_from_spinning() -> None:
    """By default, torch's threads spin for milliseconds while they wait for each other.

    On shared cores that uses up the time of the thread that they wait for. OpenMP reads these when torch is imported.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        os.environ.setdefault("KMP_BLOCKTIME", "0")
