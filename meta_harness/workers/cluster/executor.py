"""`executor=ray`: admits the nodes of an existing cluster, and starts workers on them."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec

from meta_harness.models.endpoint import variable
from meta_harness.records.base import Files
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.plain import counted
from meta_harness.records.resource import Resource
from meta_harness.workers.cluster.installation import installed
from meta_harness.workers.cluster.link import NodeError, NodeLink
from meta_harness.workers.cluster.replicas import ReplicatedWorker
from meta_harness.workers.executor import NO_ACCESS, Access, SandboxConfig, Worker
from meta_harness.workers.local import LocalExecutor

DRIVER = ("-m", "meta_harness.workers.cluster.ray_driver")
PASSED_ON = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH", "PYTHONPATH")
"""These and Ray's own variables are the driver's whole environment."""
CONNECT_SECONDS = 120
REPLACEMENT_SECONDS = 60.0
"""How long work waits for a new node when none is left."""
CLOSE_SECONDS = 30


def cluster_address() -> str:
    """Return RAY_ADDRESS if it makes Ray connect. Given nothing, or `local`, it would start a cluster."""
    address = (variable("RAY_ADDRESS") or "").strip()
    if address == "auto" or re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\]):\d{1,5}", address):
        return address
    raise InputError(
        f"executor=ray joins a running cluster, and RAY_ADDRESS is {repr(address) if address else 'not set'}. "
        "Set it to the head's HOST:PORT, or to `auto` for the cluster that this machine is part of."
    )


class RayExecutor:
    def __init__(self, sandbox_config: SandboxConfig) -> None:
        self.host = LocalExecutor(sandbox_config)
        self._sandbox_config = sandbox_config
        self._log = sandbox_config.scratch / "ray.log"
        self._control, self._far_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._driver: subprocess.Popen[bytes] | None = None
        self._admissions: list[asyncio.Task[None]] = []
        self._offered: list[NodeLink] = []
        self._admitted: set[NodeLink] = set()
        self._held_messages: list[str] = []
        self._say: Callable[[str], None] = self._held_messages.append
        """Messages are held back until it is known whether any node can be used."""
        self._expected: int | None = None
        """How many nodes the cluster had at first. It is None until the driver has offered them all."""
        self._why_no_more_nodes = ""

    @staticmethod
    def check() -> None:
        if not find_spec("ray"):
            raise InputError("executor=ray needs the `ray` package. Install the optimizer's `ray` extra.")
        cluster_address()

    @property
    def cores(self) -> int:
        return sum(link.cores for link in self._alive()) or 1

    async def open(self, python: str | None, say: Callable[[str], None]) -> None:
        self.check()
        self._python = python
        self._start_driver()
        self._installed = await asyncio.to_thread(installed, python)
        asyncio.get_running_loop().add_reader(self._control, self._read_from_driver)
        if not await _until(
            lambda: self._expected is not None or bool(self._why_no_more_nodes), CONNECT_SECONDS
        ):
            self._why_no_more_nodes = f"it did not answer within {CONNECT_SECONDS} seconds"
        if self._expected is None:
            raise MetaHarnessError(
                f"The Ray cluster at {cluster_address()} cannot be joined: {self._why_no_more_nodes.rstrip('.')}. "
                "It must be running, and this machine must be one of its nodes."
            )
        await asyncio.gather(*self._admissions[: self._expected])
        if not self._alive():
            reasons = self._held_messages or ["None offers a CPU."]
            raise MetaHarnessError("\n".join(["No node of the Ray cluster can be used.", *reasons]))
        self._say = say
        for line in self._held_messages:
            say(line)
        say(f"Ray: {counted(len(self._alive()), 'node')}, {counted(self.cores, 'core')}.")

    def _start_driver(self) -> None:
        """Ray gets a process of its own: it prints to stdout, and exits outright when the head is lost."""
        env = {name: os.environ[name] for name in os.environ if name in PASSED_ON or name.startswith("RAY_")}
        env |= {"RAY_ADDRESS": cluster_address(), "RAY_USAGE_STATS_ENABLED": "0"}
        env["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # It would upload the working directory.
        with self._far_control, self._log.open("wb") as log:
            self._driver = subprocess.Popen(
                [sys.executable, *DRIVER],
                stdin=self._far_control.fileno(),
                stdout=log,
                stderr=log,
                cwd="/",
                env=env,
                start_new_session=True,  # It outlives a killed host just long enough to clear the nodes.
            )

    def _read_from_driver(self) -> None:
        """The driver offers a node with its stream, or says that it has offered all that there are so far."""
        try:
            data, descriptors, _, _ = socket.recv_fds(self._control, 1 << 16, 1)
        except ConnectionError:
            data, descriptors = b"", []
        if not data:
            asyncio.get_running_loop().remove_reader(self._control)
            said = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            self._why_no_more_nodes = self._why_no_more_nodes or said[-500:] or "the connection to it ended"
        elif descriptors:
            stream = socket.socket(fileno=descriptors[0])
            stream.set_inheritable(False)
            self._admissions.append(asyncio.create_task(self._admit(stream, **json.loads(data))))
        else:
            self._expected = len(self._admissions)

    async def _admit(self, stream: socket.socket, name: str, cores: int) -> None:
        link = NodeLink(name, cores, *await asyncio.open_connection(sock=stream))
        self._offered.append(link)
        try:
            await link.open(self._sandbox_config, self._python, self._installed)
        except NodeError as error:
            # Its stream stays open, or the driver would offer it again.
            self._say(f"Node {name} is refused: {error.reason}")
            return
        self._admitted.add(link)
        link.listening.add_done_callback(lambda _: self._report_loss(link))

    def _report_loss(self, link: NodeLink) -> None:
        if self._driver:
            self._say(f"Node {link.name} was lost. What it was running starts again.")

    def _alive(self) -> list[NodeLink]:
        return [link for link in self._offered if link in self._admitted and not link.lost]

    async def _links(self) -> list[NodeLink]:
        await _until(lambda: bool(self._alive() or self._why_no_more_nodes), REPLACEMENT_SECONDS)
        if links := self._alive():
            return links
        self._why_no_more_nodes = (
            self._why_no_more_nodes or f"none joined within {REPLACEMENT_SECONDS:g} seconds"
        )
        raise MetaHarnessError(f"The Ray cluster has no node left: {self._why_no_more_nodes}")

    async def start(
        self, files: Files, hash_seed: int, access: Access = NO_ACCESS, resources: Sequence[Resource] = ()
    ) -> Worker:
        # Secrets stay here, granted paths are this machine's, and a node's network leads to Ray's own ports.
        if access != NO_ACCESS:
            return await self.host.start(files, hash_seed, access, resources)
        return ReplicatedWorker(self._links, files, hash_seed, resources)

    async def close(self) -> None:
        driver, self._driver = self._driver, None
        asyncio.get_running_loop().remove_reader(self._control)
        self._control.close()
        self._far_control.close()
        for admission in self._admissions:
            admission.cancel()
        await asyncio.gather(*self._admissions, return_exceptions=True)
        await asyncio.gather(*(link.close() for link in self._offered))
        if driver:
            await _until(lambda: driver.poll() is not None, CLOSE_SECONDS if self._offered else 0)
            driver.kill()
            driver.wait()


async def _until(happened: Callable[[], bool], seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not happened():
                await asyncio.sleep(0.05)
    return happened()
