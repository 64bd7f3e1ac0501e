"""The sandbox that a program runs in: the workspace, its own install, and a home that starts empty."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

from meta_harness.archive.files import remove_tree
from meta_harness.proposers.assistants.install import Install
from meta_harness.proposers.limits import with_resource_limits
from meta_harness.proposers.workspace import shell_variables
from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox.base import Grants, Process
from meta_harness.sandbox.gateway_socket import GatewaySocket
from meta_harness.workers.executor import SandboxConfig

STARTING_SECONDS = 120


class AssistantSandbox:
    def __init__(
        self, sandbox_config: SandboxConfig, install: Install, root: Path, writable: Sequence[Path]
    ) -> None:
        """The first of `writable` is the temporary folder."""
        self.install = install
        self.home = root / ".home"
        self.read_only = root / ".given"
        self.brief = self.read_only / "brief.md"
        self._sandbox_config = sandbox_config
        folders = (Path(sys.executable).parent, *install.search_path, "/usr/local/bin", "/usr/bin", "/bin")
        env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, dict.fromkeys(folders))),
            **shell_variables(root),
            "OPENSSL_CONF": os.devnull,  # Node will not start if the system's is there and cannot be read.
        }
        hide = (*sandbox_config.hide, *install.hide)
        self._grants = Grants(root, (root, *install.read), (*writable, self.home), hide, env)
        self.home.mkdir()
        self.read_only.mkdir()

    def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        gateway_socket: GatewaySocket | None = None,
        **streams: Any,
    ) -> Process:
        grants = replace(self._grants, env={**self._grants.env, **env}, gateway_socket=gateway_socket)
        return self._sandbox_config.sandbox.spawn(
            with_resource_limits(self._sandbox_config.limits, argv), grants, **streams
        )

    async def output_of(self, *arguments: str) -> str:
        """Run the program for something that needs no model, such as its version, and return what it prints."""
        argv, scratch = (*self.install.argv, *arguments), self._sandbox_config.scratch
        with tempfile.TemporaryFile(dir=scratch) as stdout, tempfile.TemporaryFile(dir=scratch) as stderr:
            process = self.spawn(argv, {}, stdout=stdout, stderr=stderr)
            try:
                status = await asyncio.to_thread(process.popen.wait, STARTING_SECONDS)
                problem = f"ended with status {status}" if status else ""
            except TimeoutExpired:
                problem = f"did not end within {STARTING_SECONDS} s"
            finally:
                process.kill()
            stdout.seek(0)
            stderr.seek(0)
            if problem:
                raise MetaHarnessError(
                    f"In the sandbox, `{' '.join(argv)}` {problem}: {stderr.read(600).decode(errors='replace')}\n"
                    "If it needs files that it was not granted, name them in proposer.read."
                )
            return stdout.read().decode(errors="replace")

    def close(self) -> None:
        remove_tree(self.home)
        remove_tree(self.read_only)
