"""The command line of an exported package."""

import argparse
import asyncio
import gc
import json
import sys
from importlib.util import find_spec

from meta_harness.export.runtime.exported import ExportedHarness, HarnessError
from meta_harness.records.plain import plain


def run(harness_class: type[ExportedHarness], name: str) -> None:
    gc.set_threshold(50_000)  # The default spends much of an SDK's import collecting.
    options = _parser(name).parse_args()
    changes = {
        key: getattr(options, key) for key in ("base_url", "folder", "python") if getattr(options, key)
    }
    try:
        if options.mcp and not find_spec("mcp"):
            raise HarnessError("--mcp needs this package's `mcp` extra. Install it again with [mcp].")
        with harness_class(options.task, trace=options.trace, **changes) as harness:
            if options.mcp and harness.has_user:
                raise HarnessError("This harness talks with a user, so it cannot be served as one MCP tool.")
            if options.mcp:
                _serve_mcp(harness, name)
            elif harness.has_user:
                _talk(harness, options.problems, options.image)
            else:
                # An image may be the whole problem, so then standard input is read only on request.
                has_no_text = options.image and not options.lines
                problems = options.problems or ([""] if has_no_text else _from_stdin(options.lines))
                _show(harness.solve_all(problems, images=[options.image] * len(problems)), options.json)
    except (HarnessError, OSError) as error:
        sys.exit(plain(f"Error: {error}"))
    except KeyboardInterrupt:
        sys.exit(130)


def _parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(name, description="Answer each problem with the exported harness.")
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help="default: all of standard input")
    parser.add_argument(
        "--image", action="append", default=[], metavar="FILE", help="an image of each problem; repeatable"
    )
    parser.add_argument("--lines", action="store_true", help="take each line of standard input as a problem")
    parser.add_argument("--json", action="store_true", help="print the answers as a JSON array")
    parser.add_argument("--task", help="which task, if the harness has learned several")
    parser.add_argument("--base-url", metavar="URL", help="reach the model at another address")
    parser.add_argument("--model-folder", dest="folder", metavar="DIR", help="load a local model from here")
    parser.add_argument("--python", metavar="PATH", help="run the harness in this Python environment")
    parser.add_argument("--trace", metavar="FILE", help="append every prompt, reply and log entry to this")
    parser.add_argument("--mcp", action="store_true", help="serve the harness as an MCP tool over stdio")
    return parser


def _serve_mcp(harness: ExportedHarness, name: str) -> None:
    """Serve the harness over stdio, as an MCP server with one tool."""
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server: MCPServer[None] = MCPServer(name, log_level="WARNING")

    async def solve_with_images(images: list[str], problem: str = "") -> str:
        try:
            answer = await asyncio.to_thread(harness.solve, problem, images=images)
        except HarnessError as error:
            raise ToolError(str(error)) from None
        return answer.encode(errors="backslashreplace").decode()

    async def solve(problem: str) -> str:
        return await solve_with_images([], problem)

    about_images = " `images` are the paths of image files." if harness.takes_images else ""
    register = server.tool("solve", description=harness.description + about_images, structured_output=False)
    register(solve_with_images if harness.takes_images else solve)
    server.run()


def _talk(harness: ExportedHarness, openings: list[str], images: list[str]) -> None:
    for opening in openings or ["" if harness.speaks_first else _ask_on_terminal("") or ""]:
        harness.solve(opening, images=images, user=_ask_on_terminal)


def _ask_on_terminal(text: str) -> str | None:
    """Show the harness's message, and read one line as the reply. An empty line ends the conversation."""
    if text:
        print(plain(text), flush=True)
    print("> ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().rstrip("\r\n") or None


def _from_stdin(by_line: bool) -> list[str]:
    return [line.rstrip("\r\n") for line in sys.stdin] if by_line else [sys.stdin.read().removesuffix("\n")]


def _show(answers: list[str], as_json: bool) -> None:
    for text in [json.dumps(answers)] if as_json else answers:
        print(plain(text))
