"""The only code that knows Ray. It starts `node` on each machine, and offers the host a stream to it.

The host is at the other end of standard input. When it goes, the nodes are cleared and this process ends.
"""

import asyncio
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from meta_harness.workers.cluster import frames

NODE = "meta_harness.workers.cluster.node"
MOST_BYTES = 8 << 20
POLL_SECONDS = 2
CLEAR_SECONDS = 20


class NodeActor:
    """The actor. Ray sends it by value, so it can start, and say so, on a node that lacks the optimizer."""

    def __init__(self) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._stream, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", NODE], stdin=theirs.fileno(), stderr=self._stderr
            )

    def send(self, data: bytes) -> None:
        with suppress(OSError):
            self._stream.sendall(data)

    def receive(self) -> bytes:
        with suppress(OSError):
            return self._stream.recv(MOST_BYTES)
        return b""

    def close(self) -> str:
        """End the node's program, and return the last line of its standard error."""
        with suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(CLEAR_SECONDS)
        self._stderr.seek(0)
        return self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]


class NodeStream:
    """Carries one node's stream. There is one call at a time in each direction, which keeps the order."""

    def __init__(self, node: str, stream: socket.socket) -> None:
        self.has_reported = False
        placed = NodeAffinitySchedulingStrategy(node, soft=False)
        actor: Any = ray.remote(NodeActor)
        self._actor = actor.options(num_cpus=0, max_concurrency=3, scheduling_strategy=placed).remote()
        self.task = asyncio.create_task(self._run(stream))

    async def _run(self, stream: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=stream, limit=MOST_BYTES)
        directions = [asyncio.create_task(self._to_node(reader)), asyncio.create_task(self._to_host(writer))]
        await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        for direction in directions:
            direction.cancel()
        await asyncio.gather(*directions, return_exceptions=True)
        if self.has_reported:
            writer.close()
        try:
            why = await asyncio.wait_for(self._actor.close.remote(), CLEAR_SECONDS)
        except (RayError, TimeoutError) as error:
            why = str(error).strip().rpartition("\n")[2]
        if not self.has_reported:
            writer.write(frames.report("gone", 0, f"the optimizer does not start there: {why}"))
            writer.close()
        ray.kill(self._actor)

    async def _to_node(self, reader: asyncio.StreamReader) -> None:
        while data := await reader.read(MOST_BYTES):
            await self._actor.send.remote(data)

    async def _to_host(self, writer: asyncio.StreamWriter) -> None:
        while data := await self._actor.receive.remote():
            self.has_reported = True
            writer.write(data)
            await writer.drain()


def offer_new_nodes(host: socket.socket, nodes: list[dict[str, Any]], streams: dict[str, NodeStream]) -> None:
    """Offer the host each new node, and each whose program has worked and then died, as when memory ran out."""
    for node in nodes:
        key, cores = node["NodeID"], int(node["Resources"].get("CPU", 0))
        earlier = streams.get(key)
        if node["Alive"] and cores and (not earlier or (earlier.task.done() and earlier.has_reported)):
            ours, theirs = socket.socketpair()
            with theirs:
                offer = {"name": f"{node['NodeManagerHostname']}/{key[:6]}", "cores": cores}
                socket.send_fds(host, [json.dumps(offer).encode()], [theirs.fileno()])
            streams[key] = NodeStream(key, ours)


async def serve(host: socket.socket, host_gone: threading.Event) -> None:
    streams: dict[str, NodeStream] = {}
    list_nodes: Callable[[], list[dict[str, Any]]] = ray.nodes
    with suppress(ConnectionError):
        offer_new_nodes(host, list_nodes(), streams)
        host.send(b"all")
        while not await asyncio.to_thread(host_gone.wait, POLL_SECONDS):
            offer_new_nodes(host, await asyncio.to_thread(list_nodes), streams)
    await asyncio.gather(*(stream.task for stream in streams.values()))


def watch(host: socket.socket, host_gone: threading.Event) -> None:
    """Exit soon after the host has gone. This runs in a thread, since a call to Ray can block for minutes."""
    with suppress(OSError):
        host.recv(1)
    host_gone.set()
    threading.Event().wait(CLEAR_SECONDS)
    os._exit(1)


def main() -> None:
    host, host_gone, address = socket.socket(fileno=0), threading.Event(), os.environ["RAY_ADDRESS"]
    threading.Thread(target=watch, args=(host, host_gone), daemon=True).start()
    try:
        if address != "auto":  # Ray would go on trying a closed port for minutes.
            name, _, port = address.rpartition(":")
            socket.create_connection((name.strip("[]"), int(port)), timeout=20).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        sys.exit(" ".join(str(error).split()))
    asyncio.run(serve(host, host_gone))


if __name__ == "__main__":
    main()
