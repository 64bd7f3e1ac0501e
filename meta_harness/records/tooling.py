"""What a task says about its tools."""

from dataclasses import dataclass

from meta_harness.records.base import Files, Record


class ToolGrants(Record):
    """What the tools may reach besides their item's files."""

    env: tuple[str, ...] = ()
    """Names only. The values are read on the machine that runs the sweep, and never stored."""
    network: bool = False
    read: tuple[str, ...] = ()

    def __str__(self) -> str:
        given = ["the network"] if self.network else []
        given += [f"the variable {name!r}" for name in self.env]
        given += [f"reading {path!r}" for path in self.read]
        return ", ".join(given)


class ToolSettings(Record):
    python: str | None = None
    """A file whose public functions are the tools."""
    mcp: tuple[str, ...] = ()
    """The command that starts a stdio MCP server."""
    irreversible: tuple[str, ...] = ()
    grants: ToolGrants = ToolGrants()


@dataclass(frozen=True)
class Tooling:
    settings: ToolSettings
    code: Files
    """All of the task's folder that the tools see."""
