"""A custom Harbor environment for tests: this machine's programs under bubblewrap. It ignores the image."""

import asyncio
import os
import shutil
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

FOLDERS = ("app", "logs", "tests", "solution", "tmp")


class FolderEnvironment(BaseEnvironment):
    @staticmethod
    def type():
        return "folder"

    def _validate_definition(self):
        self.root = Path("root").resolve()

    def on_host(self, path):
        return self.root / str(path).lstrip("/")

    async def start(self, force_build):
        for name in (*FOLDERS, "logs/agent", "logs/verifier", "logs/artifacts"):
            self.on_host(name).mkdir(parents=True)
        await self._upload_environment_dir_after_start()

    async def stop(self, delete):
        shutil.rmtree(self.root, ignore_errors=True)
        if mark := os.environ.get("STOPPED"):
            Path(mark).touch()

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self.on_host(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self.on_host(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self.on_host(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self.on_host(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        words = ["bwrap", "--unshare-all", "--die-with-parent", "--dev", "/dev", "--chdir", cwd or "/app"]
        words += ["--setenv", "HOME", "/tmp"]
        for system in ("/usr", "/bin", "/lib", "/lib64"):
            words += ["--ro-bind-try", system, system]
        for name in FOLDERS:
            words += ["--bind", str(self.on_host(name)), f"/{name}"]
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
        process = await asyncio.create_subprocess_exec(*words, "bash", "-c", command, **pipes)
        try:
            output, _ = await asyncio.wait_for(process.communicate(), timeout_sec)
        finally:
            if process.returncode is None:
                process.kill()
        return ExecResult(stdout=output.decode(errors="replace"), return_code=process.returncode)
