"""The provider `local`: a transformers model in this process. Requests that wait together share a batch."""

import asyncio
import importlib.util
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from meta_harness.records.calls import Reply, Request
from meta_harness.records.errors import InputError, ProviderDown, Rejected
from meta_harness.records.settings import ModelSettings

if TYPE_CHECKING:
    from meta_harness.models.local_generation import Generator, Prompt


class Local:
    def __init__(self, settings: ModelSettings) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise InputError('model=local needs torch and transformers: pip install ".[local]" in a clone.')
        self._settings = settings
        self._arrived: list[tuple[Request, int, Future[Reply]]] = []
        self._has_work = threading.Condition()
        self._closed = threading.Event()
        # A daemon, because one forward pass can outlast the patience of someone pressing Ctrl-C.
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def warm_up(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    async def complete(self, request: Request, seed: int) -> Reply:
        future: Future[Reply] = Future()
        future.set_running_or_notify_cancel()
        with self._has_work:
            self._arrived.append((request, seed, future))
            self._has_work.notify()
        self.warm_up()
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        generator: Generator | None = None
        waiting: dict[Prompt, Future[Reply]] = {}
        while not self._closed.is_set():
            with self._has_work:
                self._has_work.wait_for(lambda: self._arrived or waiting or self._closed.is_set())
                arrived, self._arrived = self._arrived, []
            try:
                generator = generator or self._load()
                for request, seed, future in arrived:
                    try:
                        waiting[generator.prompt(request, seed)] = future
                    except Rejected as rejection:
                        future.set_exception(rejection)
                for prompt, reply in generator.answer_some(list(waiting), self._closed):
                    waiting.pop(prompt).set_result(reply)
            except Exception as error:
                self._fail([*waiting.values(), *(future for *_, future in arrived)], error)
                waiting.clear()

    def _load(self) -> "Generator":
        from meta_harness.models.local_generation import Generator

        return Generator(self._settings.folder or self._settings.name, self._settings.extra)

    def _fail(self, futures: list[Future[Reply]], error: Exception) -> None:
        cause = f"{type(error).__name__}: {str(error).strip()[:400]}"
        for future in futures:
            if not future.done():
                future.set_exception(ProviderDown(f"The local model {self._settings.name} failed. {cause}"))

    async def close(self) -> None:
        with self._has_work:
            self._closed.set()
            self._has_work.notify()
        if self._thread.is_alive():
            self._thread.join(timeout=1)
