"""Tools that a stdio MCP server offers. The client and the server share one sandbox."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import CONNECTION_CLOSED, Tool

from . import Json


class Server:
    def __init__(self, command: Sequence[str], code: str) -> None:
        # The server works in the item's folder, so the command's own files are named in full.
        program, *words = (_in_full(word, code) for word in command)
        env = {**os.environ, "PYTHONPATH": code, "PYTHONSAFEPATH": ""}
        self._open = ExitStack()  # Never closed: the server ends with the sandbox.
        self._portal = self._open.enter_context(start_blocking_portal())
        client = Client(StdioServerParameters(command=program, args=words, env=env))
        try:
            self._client = self._open.enter_context(self._portal.wrap_async_context_manager(client))
        except ExceptionGroup as group:
            raise _first(group) from None
        # MCP allows characters in a name that providers do not.
        self._tools = {re.sub(r"[^A-Za-z0-9_-]", "_", t.name): t for t in self._portal.call(self._list)}

    async def _list(self) -> list[Tool]:
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools

    def tools(self) -> list[Json]:
        return [
            {"name": name, "description": tool.description or "", "parameters": tool.input_schema}
            for name, tool in self._tools.items()
        ]

    def call(self, name: str, arguments: Json) -> str:
        try:
            result = self._portal.call(self._client.call_tool, self._tools[name].name, arguments)
        except MCPError as error:
            if error.code == CONNECTION_CLOSED:
                raise
            return f"Error: {error}"
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return f"Error: {text}" if result.is_error else text


def _in_full(word: str, code: str) -> str:
    path = os.path.join(code, word)
    return path if os.path.isfile(path) else word


def _text(block: Any) -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    return f"[{block.type} left out]" if text is None else str(text)


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
