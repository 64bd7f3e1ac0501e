"""Reads the code blocks, tables, links and headings of a Markdown page."""

import re
import shlex
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    where: str
    language: str
    mark: str
    """The word after the language. CONTRIBUTING.md says what each means."""
    text: str

    @property
    def file(self):
        """The path in a first line such as `# mine/task.yaml`."""
        found = re.match(r"# (\S+\.(?:py|yaml))\n", self.text)
        return found and found[1]

    @property
    def commands(self):
        """Each command as it is written, with its words."""
        lines = self.text.replace("\\\n", " ").splitlines()
        return [(line, words) for line in lines if (words := shlex.split(line, comments=True))]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def blocks_of(page):
    """An indented block has no language."""
    blocks = []
    for token in tokens_of(page):
        if token.type in ("fence", "code_block"):
            language, _, mark = token.info.partition(" ")
            blocks.append(Block(f"{page}:{token.map[0] + 1}", language, mark, token.content))
    return blocks


def rows_of(page, first_heading):
    """The rows of every table whose first column has this heading, as lists of cells."""
    rows = []
    for table in re.findall(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", (ROOT / page).read_text(), re.M):
        rows += [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return rows


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    return [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]


def anchors_of(page):
    """The anchors that GitHub gives to the page's headings."""
    tokens, seen, anchors = tokens_of(page), Counter(), set()
    for number, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[number + 1].children)
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors
