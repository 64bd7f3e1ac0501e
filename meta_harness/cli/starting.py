"""The command that writes a task, and on request its first harness."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Context, Option

from meta_harness.cli.arguments import AsJson, SettingWords, Yes, open_options, terminal_of
from meta_harness.records.errors import InputError

if TYPE_CHECKING:
    from meta_harness.records.task import Task

app = typer.Typer()


@app.command()
def init(
    context: Context,
    folder: Annotated[Path, Argument(metavar="DIR")],
    settings: SettingWords = None,
    data: Annotated[Path | None, Option(help="A CSV, TSV, JSON, JSON Lines, Parquet or xlsx file.")] = None,
    columns: Annotated[
        list[str] | None, Option("--input", help="The column that the harness sees; repeatable.")
    ] = None,
    target: Annotated[str | None, Option(help="The column with the right answers.")] = None,
    description: Annotated[str | None, Option(help="What the harness is to do.")] = None,
    describe: Annotated[
        str | None,
        Option(help="A sentence from which the proposer writes a first harness. This costs calls."),
    ] = None,
    scorer: Annotated[
        str | None, Option(help="A scorer's name, such as exact or number. [default: by the targets]")
    ] = None,
    encoding: Annotated[str | None, Option(help="The file's encoding, if it is not UTF-8.")] = None,
    sheet: Annotated[str | None, Option(help="The worksheet to read.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Write a task for your own data."""
    from meta_harness.cli import screens
    from meta_harness.tasks.scaffold import write_task

    options = {"description": description or describe, "scorer": scorer, "encoding": encoding, "sheet": sheet}

    def write() -> "Task":
        if not data or not (columns or target):
            raise InputError("A new task needs --data FILE and --input COLUMN.")
        return write_task(folder, data=data, input=columns or (), target=target, **options)

    if describe is None:
        if settings:
            raise InputError(f"{settings[0]!r} is unexpected: `init` takes settings only with --describe.")
        screens.new_task(terminal_of(context), folder, write(), as_json)
        return

    from meta_harness.api import describing
    from meta_harness.api.blocking import block_on

    opening = open_options(context, None, settings, yes)
    describing.require_ready(folder, describe, opening.overrides)
    changes = any((data, columns, target, description, scorer, encoding, sheet))
    if not describing.is_under_way(folder) and (changes or not (folder.expanduser() / "task.yaml").exists()):
        write()
    written = block_on(describing.write_first_harness(folder, describe, opening))
    screens.new_task(terminal_of(context), folder, written.task, as_json, written)
