"""The commands that an external proposer runs in the workspace that `ask` prepared."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from meta_harness.cli.arguments import AsJson, CandidateName, SettingWords, open_options, terminal_of

app = typer.Typer()


@app.command("try")
def try_draft(
    context: Context,
    folder: Annotated[Path, Argument(help="A draft in the workspace that `ask` prepared.")],
    settings: SettingWords = None,
    items: Annotated[
        int, Option(min=0, max=100, help="How many train rows of each task. 0 replays its parent's replies.")
    ] = 3,
    as_json: AsJson = False,
) -> None:
    """Validate a draft, and try it beside its parent on train rows that they do not learn from."""
    from meta_harness.api import workspace_commands
    from meta_harness.api.blocking import block_on

    options = open_options(context, None, settings)
    _show(context, block_on(workspace_commands.try_draft(folder, items, options)), as_json)


@app.command("show-item")
def show_item(
    context: Context,
    candidate: CandidateName,
    items: Annotated[list[str], Argument(metavar="ITEM...", help="Such as search-007.")],
    as_json: AsJson = False,
) -> None:
    """In a proposer's workspace, show a candidate's conversation on some search items."""
    from meta_harness.api import workspace_commands

    _show(context, workspace_commands.show_item(Path.cwd(), candidate, items), as_json)


@app.command("compare-candidates")
def compare_candidates(
    context: Context,
    candidate: CandidateName,
    other: Annotated[str, Argument(metavar="[OTHER]", help="[default: its parent]", show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """In a proposer's workspace, show on which search items two candidates differ, and how their source does."""
    from meta_harness.api import workspace_commands

    _show(context, workspace_commands.compare_candidates(Path.cwd(), candidate, other), as_json)


def _show(context: Context, report: str, as_json: bool) -> None:
    if as_json:
        terminal_of(context).show_json({"report": report})
    else:
        terminal_of(context).show(report)
