"""A scripted model provider on loopback, which speaks the Messages, Chat Completions and Responses formats."""

import asyncio
import inspect
import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support import wire


@dataclass
class Seen:
    """One request, as the provider received it."""

    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        turns = self.body.get("messages", self.body.get("input"))
        turns = [turns] if isinstance(turns, str) else turns
        return [{"role": "user", "content": turn} if isinstance(turn, str) else turn for turn in turns]

    @property
    def prompt(self):
        return "\n".join(map(wire.text_of, self.messages))

    @property
    def images(self):
        """The file of each image, in order."""
        return [image.data for image in wire.images_in(self.messages)]

    @property
    def system(self):
        """The system prompt of a request in the Messages format."""
        return wire.text_of({"content": self.body.get("system", "")})

    @property
    def last(self):
        return wire.text_of(self.messages[-1])

    @property
    def turn(self):
        """How many replies the conversation already holds."""
        calls = ("function_call", "custom_tool_call")
        return sum(m.get("role") == "assistant" or m.get("type") in calls for m in self.messages)


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """(tool name, arguments) pairs."""
    stop: str | None = None
    thinking: str | None = None
    usage: dict = field(default_factory=dict)
    delay: float = 0
    broken: bool = False
    """Hang up halfway through the reply."""
    commentary: str = ""
    """In the Responses format, a message that comes before the answer."""
    error: dict | None = None
    """A stream ends with this after its content."""
    headers: dict = field(default_factory=dict)
    edit: Callable[[dict], object] = lambda body: None
    """Changes the reply's JSON before it is sent."""


@dataclass
class Refuse:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)
    delay: float = 0
    body: object = None
    """The whole JSON, in place of an error with `message`."""


class Provider:
    """`script(seen)` returns text, a Say or a Refuse. It may be a coroutine function."""

    def __init__(self, script=lambda seen: "ok", latency=0.0):
        self.script = script
        self.latency = latency
        self.seen = []
        self.answered = []
        self.most_at_once = self.at_once = 0
        self._ids = itertools.count()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        # It starts in its own thread, since this one may already run a loop, such as Playwright's.
        starting = asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        self._server = asyncio.run_coroutine_threadsafe(starting, self._loop).result()
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    def __exit__(self, *error):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self):
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, reader, writer):
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                content = await reader.readexactly(int(headers.get("content-length", 0)))
                path = first.split()[1].partition("?")[0]
                if not await self._answer(Seen(path, headers, wire.decode(path, headers, content)), writer):
                    return
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        finally:
            writer.close()

    async def _answer(self, seen, writer):
        self.seen.append(seen)
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            reply = self.script(seen)
            reply = await reply if inspect.isawaitable(reply) else reply
            reply = Say(reply) if isinstance(reply, str) else reply
            await asyncio.sleep(self.latency + reply.delay)
        finally:
            self.at_once -= 1
        if isinstance(reply, Refuse):
            error = {"type": "error", "error": {"type": "scripted_error", "message": reply.message}}
            writer.write(
                _response(
                    reply.status, "application/json", json.dumps(reply.body or error).encode(), reply.headers
                )
            )
            return True
        whole = _response(200, *wire.encode(seen, reply, next(self._ids)), reply.headers)
        if not reply.broken:
            # A test may read this as soon as its client has the reply, so it comes before the write.
            self.answered.append(seen)
        writer.write(whole[:-40] if reply.broken else whole)
        await writer.drain()
        return not reply.broken


def _response(status, kind, content, headers):
    fields = {"content-type": kind, "content-length": len(content), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} Scripted\r\n{head}\r\n".encode() + content
