"""Quotes a harness's source and outlines the building blocks, so that a proposer need not spend a turn on them."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from meta_harness.records.base import Files
from meta_harness.records.plain import listed

MOST_CHARACTERS, MOST_NAMED = 30_000, 20
"""Real winners have had 17,000 to 29,000 characters. An agent spends a turn on reading a file that is left out."""
ALWAYS_OUTLINED = ("answers", "prompts", "retrieval")


def source_listing(files: Files, most: int = MOST_CHARACTERS) -> str:
    """Quote harness.py, and then the other text files that fit in `most` characters. The rest are named."""
    parts, left_out = [], []
    for name in sorted(files, key=lambda name: (name != "harness.py", not name.endswith(".py"), name)):
        content = files[name]
        if b"\0" in content or (len(content) > most and name != "harness.py"):
            left_out.append(f"{name} ({len(content):,} bytes)")
            continue
        text = content.decode(errors="replace").rstrip("\n")
        cut = f"\n[{len(text) - most:,} more characters are in the file]" if len(text) > most else ""
        parts.append(f"{name}:\n````{'python' if name.endswith('.py') else ''}\n{text[:most]}\n````{cut}")
        most -= len(parts[-1])
    if left_out:
        parts.append(f"Not shown: {listed(left_out, MOST_NAMED)}.")
    return "\n\n".join(parts)


def block_summaries(blocks: Files) -> dict[str, str]:
    """Return the first paragraph of each block's docstring."""
    return {name: _first_paragraph(module) for name, module in _modules(blocks).items()}


def block_outlines(blocks: Files, harnesses: Iterable[Files]) -> dict[str, list[str]]:
    """Return the public functions and classes of the commonest blocks, and of those that the harnesses import."""
    sources = (content for files in harnesses for name, content in files.items() if name.endswith(".py"))
    imported = {name.decode() for source in sources for name in re.findall(rb"\bblocks\.(\w+)", source)}
    return {
        name: list(_outline(module.body))
        for name, module in _modules(blocks).items()
        if name in imported or name in ALWAYS_OUTLINED
    }


def _modules(blocks: Files) -> dict[str, ast.Module]:
    return {
        name[:-3]: _parsed(code) for name, code in blocks.items() if name.endswith(".py") and name[0] != "_"
    }


@lru_cache(64)
def _parsed(code: bytes) -> ast.Module:
    return ast.parse(code)


def _outline(body: list[ast.stmt], owner: str = "") -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef) and node.name[0] != "_":
            methods = {method.name: method for method in node.body if isinstance(method, ast.FunctionDef)}
            yield _line(node.name, methods.get("__init__"), node)
            yield from _outline(node.body, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef) and node.name[0] != "_":
            yield _line(owner + node.name, node, node)


def _line(name: str, function: ast.FunctionDef | None, documented: ast.FunctionDef | ast.ClassDef) -> str:
    if function:
        for argument in ast.walk(function.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        returned = (
            f" -> {ast.unparse(function.returns)}" if function.returns and function is documented else ""
        )
        name += f"({re.sub(r'^self(, )?', '', ast.unparse(function.args))}){returned}"
    return f"`{name}` {_first_paragraph(documented)}".rstrip()


def _first_paragraph(node: ast.Module | ast.FunctionDef | ast.ClassDef) -> str:
    return " ".join((ast.get_docstring(node) or "").partition("\n\n")[0].split())
