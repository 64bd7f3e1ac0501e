"""Runs a task's tools inside their sandbox.

This package is sent there as files, under another name, so it imports nothing from the optimizer.
"""

import os
import shutil
import sys
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from .outages import ServiceDown

Json = dict[str, Any]
MOST_CHARACTERS = 500_000


class ToolSource(Protocol):
    def tools(self) -> list[Json]: ...

    def call(self, name: str, arguments: Json) -> str: ...


class ToolProgram:
    learns = False

    def __init__(self, folder: str, python: str | None, mcp: Sequence[str]) -> None:
        code, files = os.path.join(folder, "tools"), os.path.join(folder, "item")
        here = os.path.abspath("item")
        self._folders = (here, code)
        self._given = files
        if os.path.isdir(files):
            shutil.copytree(files, here, symlinks=True)
        os.makedirs(here, exist_ok=True)
        os.chdir(here)
        sys.path[0] = code
        self._source: ToolSource
        if python:
            from .functions import Functions

            self._source = Functions(os.path.join(code, python))
        else:
            from .server import Server

            self._source = Server(mcp, code)

    def tools(self) -> list[Json]:
        return self._source.tools()

    def files(self) -> dict[str, str | None]:
        """Return the item's plain files as they are now: in base64, or None where a file is unchanged."""
        here, found = Path(self._folders[0]), dict[str, str | None]()
        for path in here.rglob("*"):
            if path.is_file() and not path.is_symlink():
                name, content = path.relative_to(here).as_posix(), path.read_bytes()
                given = Path(self._given, name)
                same = given.is_file() and given.read_bytes() == content
                found[name] = None if same else b64encode(content).decode()
        return found

    def call(self, name: str, arguments: Json) -> Json:
        """Return the tool's `result`, or the `outage` that kept it from having one."""
        try:
            return {"result": self._normalized(self._source.call(name, arguments))}
        except ServiceDown as outage:
            return {"outage": self._normalized(str(outage))[:300]}

    def _normalized(self, result: str) -> str:
        # These folders are named at random, and a result should be the same when its item starts again.
        for folder in self._folders:
            result = result.replace(folder + os.sep, "").replace(folder, ".")
        if (over := len(result) - MOST_CHARACTERS) > 0:
            return f"{result[:MOST_CHARACTERS]}\n[{over:,} more characters are left out]"
        return result
