"""The backend for items that need no image. It runs this machine's programs under bubblewrap."""

import asyncio
import os
import re
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from meta_harness.archive.files import remove_tree
from meta_harness.environments.base import ProgramHost
from meta_harness.environments.rewards import (
    Disqualified,
    NoReward,
    modules_named,
    read_reward,
    require_no_forbidden_change,
)
from meta_harness.environments.scripts import ScriptResult, run_script
from meta_harness.environments.terminal.backend import removal_script, start_up_files, unpack
from meta_harness.environments.terminal.programs import ProgramCall
from meta_harness.environments.terminal.task_config import TaskConfig
from meta_harness.environments.terminal.toolchain import assistant_files
from meta_harness.gateway import server
from meta_harness.records.base import Files
from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.gateway_socket import GatewaySocket
from meta_harness.sandbox.guarding import Guarded
from meta_harness.sandbox.mounted import NOTHING, MountedBubblewrap, ReadOnly
from meta_harness.workers.executor import SandboxConfig
from meta_harness.workers.harness_folder import write_harness

VARIABLES = {
    "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
    "HOME": "/root",
    "TMPDIR": "/tmp",
    "TZ": "UTC",
}
EXERCISE = "tests/exercise.sh"
_NAMES_HOME = re.compile(rb"\$\{?HOME\b|(?<![\w=])~/|expanduser|Path\.home")


class LocalBackend:
    """Each command has a sandbox of its own. Only files last, so no process of the attempt is running during the
    tests.
    """

    has_loopback = False
    """Whether the processes of one command can connect to each other. They never reach anything else."""

    def __init__(
        self, sandbox_config: SandboxConfig, files: Files, config: TaskConfig, *, guarded: bool = True
    ) -> None:
        """`guarded` is false only in the check for cheats, which measures what difference the guard makes."""
        self._is_guarded = guarded
        self._sandbox_config = sandbox_config
        self._files = files
        self._config = config
        self._home = Path(tempfile.mkdtemp(prefix="shell-", dir=sandbox_config.scratch))
        names = ("app", "root", "tmp", "logs", config.workdir.split("/")[1])
        self._mounts = {name: self._home / name for name in names}
        for folder in (*self._mounts.values(), *_log_folders(self._mounts["logs"])):
            folder.mkdir(exist_ok=True)
        unpack(files, "environment/", self._home / config.workdir[1:])
        self.verifier_output = ""
        """What the tests printed. It may quote them, so it never goes in a trace."""
        self._read_only = NOTHING
        self._harness: ReadOnly | None = None

    async def start(self) -> None:
        """Do what takes too long to be done when the backend is made."""

    async def run(self, command: str, seconds: float) -> ScriptResult:
        return await self._run(command, seconds, "environment", {})

    async def run_program(
        self, call: ProgramCall, host: ProgramHost, model: str, gateway_socket: GatewaySocket
    ) -> ScriptResult:
        """Run a program as a command is run, with the gateway, the harness's files and a home of its own."""
        home = self._home / "harness-home"
        if not self._harness:
            home.mkdir()
            resources = write_harness(self._home / "harness", host.files, host.resources)
            self._harness = ReadOnly({Path("/harness"): self._home / "harness"}) | ReadOnly.in_place(
                resources
            )
        assistant = assistant_files(call.assistant) if call.assistant else NOTHING
        variables = {**server.VARIABLES, "HOME": f"/{home.name}", "META_HARNESS_MODEL": model, **call.env}
        return await self._run(
            f"printf %s {shlex.quote(call.input)} | eval {shlex.quote(call.command)}",
            None,
            "environment",
            {home.name: home},
            variables,
            read_only=self._read_only | assistant | self._harness,
            gateway_socket=gateway_socket,
        )

    async def solve(self) -> None:
        seconds = self._config.agent_seconds or self._config.verifier_seconds
        solution = self._unpacked("solution", "solve.sh")
        await self._run("/solution/solve.sh", seconds, "solution", {"solution": solution})

    async def verify(self) -> float:
        tests, seconds = self._unpacked("tests", "test.sh"), self._config.verifier_seconds
        for name in ("reward.txt", "reward.json"):
            if os.path.lexists(self._mounts["logs"] / "verifier" / name):
                raise Disqualified("it wrote a reward file itself", f"/logs/verifier/{name}")
        if script := self._files.get(EXERCISE):
            # The harness's code runs here, where it reaches neither the tests nor the reward.
            exercised = await self.run(f"bash -c {shlex.quote(script.decode(errors='replace'))}", seconds)
            (tests / "exercised.txt").write_text(str(exercised), errors="replace")
        if self._is_guarded and (planted := start_up_files(self._files)):
            await self.run(removal_script(planted), seconds)
        logs = self._home / "verifier-logs"
        for folder in _log_folders(logs):
            folder.mkdir(parents=True)
            if folder.name != "verifier":
                with suppress(OSError):
                    (self._mounts["logs"] / folder.name).rename(folder)
        # Programs load code and settings from the home folder, where the harness could have planted them.
        mounts, variables = {"tests": tests, "logs": logs}, {"PYTHONNOUSERSITE": "1"}
        if not self._work_is_at_home():
            mounts["verifier-home"] = Path(tempfile.mkdtemp(dir=self._home))
            variables["HOME"] = "/verifier-home"
        guarded = self._guard(mounts) if self._is_guarded else None
        result = await self._run("/tests/test.sh", seconds, "verifier", mounts, variables, guarded)
        require_no_forbidden_change(guarded)
        self.verifier_output = str(result)
        if result.stopped:
            raise NoReward(f"the verifier was stopped {result.stopped}", str(result))
        return read_reward(self._reward_file(logs / "verifier"), str(result))

    def _guard(self, mounts: dict[str, Path]) -> Guarded:
        given = [name for name in self._files if name.startswith("environment/")]
        instruction = self._files.get("instruction.md", b"").decode(errors="replace")
        return Guarded(
            protected={"/tests": "the tests", "/logs/verifier": "the reward"},
            work=tuple(f"/{name}" for name in self._mounts | mounts if name != "tests"),
            report=self._home / "forbidden-change",
            expected_modules=modules_named([instruction, *given]),
        )

    def _work_is_at_home(self) -> bool:
        tests = tests_of(self._files).values()
        return self._config.workdir.split("/")[1] == "root" or any(map(_NAMES_HOME.search, tests))

    def _reward_file(self, folder: Path) -> Path:
        """Prefer the JSON file, as Harbor does. If the tests never mention it, the code under test wrote it."""
        text, json = folder / "reward.txt", folder / "reward.json"
        tests = tests_of(self._files).values()
        expected = any(b"reward.json" in content for content in tests) or not os.path.lexists(text)
        return json if expected and os.path.lexists(json) else text

    def _unpacked(self, part: str, script: str) -> Path:
        unpack(self._files, f"{part}/", self._home / part)
        (self._home / part / script).chmod(0o755)
        return self._home / part

    async def _run(
        self,
        command: str,
        seconds: float | None,
        section: str,
        extra_mounts: dict[str, Path],
        extra_variables: dict[str, str] | None = None,
        guarded: Guarded | None = None,
        *,
        read_only: ReadOnly | None = None,
        gateway_socket: GatewaySocket | None = None,
    ) -> ScriptResult:
        mounts, env = self._mounts | extra_mounts, self._config.env
        for folder in mounts.values():
            folder.chmod(0o755)  # An earlier command may have locked it.
        read_only = read_only or self._read_only
        sandbox = MountedBubblewrap(mounts, read_only)
        for path in sandbox.mount_points().values():
            _clear(path)
        search_path = ":".join(dict.fromkeys([*map(str, read_only.programs), *VARIABLES["PATH"].split(":")]))
        variables = (
            VARIABLES | {"PATH": search_path} | (extra_variables or {}) | env["environment"] | env[section]
        )
        grants = Grants(
            self._home,
            write=tuple(mounts.values()),
            hide=self._sandbox_config.hide + read_only.hide,
            env=variables,
            network=self.has_loopback,
            gateway_socket=gateway_socket,
            guarded=guarded,
        )
        script = f"cd {shlex.quote(self._config.workdir)}; eval {shlex.quote(command)}"
        return await run_script(sandbox, grants, script, self._sandbox_config.limits, seconds)

    async def close(self) -> None:
        await asyncio.to_thread(remove_tree, self._home)


def _clear(mount_point: Path) -> None:
    """Remove what an earlier command left there. Bubblewrap would follow a link, with the host's files in view."""
    if mount_point.is_dir() and not mount_point.is_symlink():
        remove_tree(mount_point)
    else:
        mount_point.unlink(missing_ok=True)


def tests_of(files: Files) -> Files:
    return {
        name.removeprefix("tests/"): content for name, content in files.items() if name.startswith("tests/")
    }


def _log_folders(logs: Path) -> list[Path]:
    return [logs / name for name in ("agent", "artifacts", "verifier")]
