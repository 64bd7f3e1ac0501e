"""The commands that take a sweep to other programs."""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Context, Option

from meta_harness.cli.arguments import AsJson, CandidateName, SettingWords, SweepPath, Yes, terminal_of
from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted

if TYPE_CHECKING:
    from meta_harness.api.exporting import ExportedBranch, ExportedPackage

app = typer.Typer()
MOST_REMOVALS_SHOWN = 20


@app.command()
def export(
    context: Context,
    sweep: SweepPath,
    candidate: CandidateName = "best",
    out: Annotated[Path | None, Option(help="A new folder for the package.")] = None,
    name: Annotated[str | None, Option(help="The package's name. [default: <task>-harness]")] = None,
    wheel: Annotated[bool, Option("--wheel", help="Also build the package's wheel.")] = False,
    branch: Annotated[str | None, Option(help="Instead, a new branch in the harness's repository.")] = None,
    repo: Annotated[
        Path | None, Option(help="The starting harness's folder or repository, if it has moved.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a package that runs without the optimizer, or put the harness on a git branch."""
    from meta_harness.api import exporting

    made: ExportedPackage | ExportedBranch
    if out and branch is None and not repo:
        made = exporting.export(sweep, candidate, out=out, name=name, wheel=wheel)
        lines = _about_package(made)
    elif branch and not (out or name or wheel):
        made = exporting.export_branch(sweep, candidate, branch=branch, repo=repo)
        lines = _about_branch(made)
    else:
        raise InputError("Give either --out DIR [--name NAME] [--wheel], or --branch NAME [--repo DIR].")
    terminal = terminal_of(context)
    if as_json:
        terminal.show_json(made)
        return
    terminal.show("\n".join(lines))
    for note in made.notes:
        terminal.paragraph(note, "- ")


def _about_package(made: "ExportedPackage") -> list[str]:
    # To pip, a bare folder name is a package in the index.
    source = made.wheel or (made.folder if "/" in made.folder else f"./{made.folder}")
    return [
        f"{made.id} is now the package {made.package}, in {made.folder}. Its README.md gives its use and scores.",
        f"  {shlex.join(['pip', 'install', '-c', f'{made.folder}/constraints.txt', source])}",
        f'  {made.command} "a problem"',
    ]


def _about_branch(made: "ExportedBranch") -> list[str]:
    return [
        f"{made.id} is on the new branch {made.branch} of {made.repository}.",
        f"  {shlex.join(['git', '-C', made.repository, 'show', made.branch])}",
    ]


@app.command()
def share(
    context: Context,
    sweep: SweepPath,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the copy.")],
    as_json: AsJson = False,
) -> None:
    """Write a copy that can be published when the data cannot."""
    from meta_harness.api import sharing

    terminal, made = terminal_of(context), sharing.share(sweep, out)
    if as_json:
        terminal.show_json(made)
        return
    terminal.paragraph(
        f"Wrote {made.folder}: the code and scores of {counted(made.candidates, 'candidate')}, their lineage and "
        "the verdict. It has no row, prompt, reply or image."
    )
    lines = [f"Removed {counted(count, 'quote')} from {where}." for where, count in made.removed.items()]
    lines += [f"Left out {where}, which may hold data." for where in made.withheld]
    for line in lines[:MOST_REMOVALS_SHOWN] or ["No quote was found."]:
        terminal.paragraph(line, "- ")
    if len(lines) > MOST_REMOVALS_SHOWN:
        terminal.paragraph(f"{sharing.LIST_OF_REMOVALS} lists all {len(lines)} places.", "- ")
    terminal.paragraph(
        "A row that is retold in other words cannot be found, so read the copy before you publish it."
    )


@app.command()
def mcp(
    sweep: Annotated[
        Path | None, Argument(metavar="[SWEEP]", help="A sweep's folder. [default: the assistant chooses]")
    ] = None,
    settings: SettingWords = None,
    yes: Yes = False,
) -> None:
    """Serve what a proposer may see to a coding assistant, over stdio."""
    if not find_spec("mcp"):
        raise InputError('This needs the MCP SDK: pip install ".[mcp]" in a clone.')
    if yes and not sweep:
        raise InputError("--yes agrees to the grants of one sweep, so name that sweep.")
    from meta_harness.api.wiring import OpenOptions
    from meta_harness.mcp.server import build_server
    from meta_harness.records.progress import Progress
    from meta_harness.settings.overrides import parse

    # Progress stays silent, as it can name hidden splits. Standard input is the client's, so nobody is asked.
    build_server(sweep, OpenOptions(parse(settings or []), Progress(), lambda question: yes)).run()
