"""Runs the manual's examples as a reader would, against scripted models. CONTRIBUTING.md says how to write one."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from meta_harness.api import grid
from meta_harness.cli import app
from meta_harness.cli.arguments import names_and_settings
from meta_harness.settings.composing import compose
from meta_harness.tasks.definition import read_definition
from tests.docs import stand_ins
from tests.docs.pages import MANUAL, blocks_of

AFTER_THE_TUTORIAL = ["docs/results.md", "docs/trust.md", "docs/architecture.md"]
"""These pages go on with the tutorial's sweep."""
NOT_RUN = ["docs/experiments.md", "docs/benchmarks.md"]
"""These need real models and public data."""
READINGS = [
    [page, *(AFTER_THE_TUTORIAL if page == "docs/tutorial.md" else [])]
    for page in MANUAL
    if page not in (*AFTER_THE_TUTORIAL, *NOT_RUN)
]
KINDS = {
    *((language, mark) for language in ("sh", "python", "yaml") for mark in ("", "parse-only")),
    *(("text", ""), ("text", "unchecked"), ("mermaid", "")),
}
PROGRESS_LINE = re.compile(r"^.*: \d+/\d+  .*\n", re.MULTILINE)
"""A command prints these only if a step takes long, as it may on a busy machine."""


@pytest.mark.parametrize("pages", READINGS, ids=lambda pages: Path(pages[0]).stem)
def test_the_examples_run_and_print_what_the_page_shows(lab, monkeypatch, pages):
    stand_ins.write_files(lab.folder)
    if pages == ["README.md"]:  # It runs two whole sweeps, and shows no figure of either.
        stand_ins.write_fewer_tickets(lab.folder)
    lab.provider.script = stand_ins.script
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Ada")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "ada@example.org")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    printed = ""
    for block in (block for page in pages for block in blocks_of(page)):
        assert (block.language, block.mark) in KINDS, f"{block.where} would be neither run nor parsed"
        if block.mark or block.language == "mermaid":
            continue
        if block.file:
            Path(block.file).parent.mkdir(exist_ok=True)
            Path(block.file).write_text(block.text)
        elif block.language == "text":
            assert shows(printed, block.text), f"{block.where} differs from what was printed:\n{printed}"
        elif block.language == "python":
            printed = run_script(block)
        else:
            assert block.language == "sh", f"{block.where} needs a file's name in its first line"
            printed = "".join(run_command(lab, line, words) for line, words in block.commands)


def run_command(lab, line, words):
    if words[0] == "cd":
        os.chdir(words[1])
        return ""
    if words[0] == "meta-harness":
        done = lab.cli(*words[1:])
    else:
        assert words[0] in ("cp", "git"), f"A test may not run {words[0]}. Mark the block parse-only."
        done = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return PROGRESS_LINE.sub("", done.stderr) + done.stdout


def run_script(block):
    """A package that the page has exported is put on the path, in place of `pip install`."""
    Path("example.py").write_text(block.text)
    path = os.pathsep.join([*map(os.path.abspath, Path().glob("*/src")), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path.strip(os.pathsep)}
    done = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, ""), block.where
    return done.stdout


def shows(printed, shown):
    """The page has the whole output, in any spacing, except for what `...` stands for."""
    passages = (re.escape("".join(passage.split())) for passage in shown.split("..."))
    return re.fullmatch(".*".join(passages), "".join(printed.split()))


@pytest.mark.parametrize("page", [*MANUAL, "CONTRIBUTING.md", "traces/README.md"])
def test_every_example_parses_whether_or_not_it_is_run(page, tmp_path):
    for block in blocks_of(page):
        if block.language == "python":
            ast.parse(block.text, block.where)
        elif block.language == "yaml" and block.mark:
            least = {"description": "Answer.", "input": "question"}
            (tmp_path / "task.yaml").write_text(yaml.safe_dump(least | yaml.safe_load(block.text)))
            read_definition(tmp_path / "task.yaml")
        elif block.language in ("sh", "") and page != "CONTRIBUTING.md":
            for _, words in block.commands:
                if words[0] == "meta-harness":
                    parse_command(*words[1:])


def parse_command(name, *words):
    """Put the words through the real argument parser, and their settings through the real composer."""
    given = typer.main.get_command(app).commands[name].make_context(name, list(words)).params
    _, settings = names_and_settings([*(given.get("words") or ()), *(given.get("settings") or ())])
    fixed, axes = grid.parse_axes(settings)
    assert not axes or name == "transfer" or given.get("multirun"), "Several values need -m."
    for combination in grid.combinations(axes):
        compose(fixed | combination, judged=True, with_user=True)
