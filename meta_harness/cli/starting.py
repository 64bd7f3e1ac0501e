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
COMMITS = 200


@app.command()
def init(
    context: Context,
    folder: Annotated[Path, Argument(metavar="DIR")],
    settings: SettingWords = None,
    data: Annotated[
        Path | None, Option(help="A CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, gzipped or not.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", help="The column that the harness sees; repeatable. `a.b` is a nested field."),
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
    metric: Annotated[
        str | None, Option(help="How items add up, such as macro_f1. [default: by the targets]")
    ] = None,
    positive: Annotated[str | None, Option(help="The label that `--metric f1` is about.")] = None,
    choices: Annotated[
        str | None, Option(help="The column of options, or one for each, as in A,B,C,D.")
    ] = None,
    choice_target: Annotated[
        str | None, Option(help="How a target names an option: letter, index, index_from_1 or text.")
    ] = None,
    tests: Annotated[
        str | None, Option(help="The column of Python tests that an answer has to pass.")
    ] = None,
    group: Annotated[
        str | None, Option(help="Rows that share a value in this column stay in one split.")
    ] = None,
    order_by: Annotated[str | None, Option(help="A column of dates. The latest rows are held out.")] = None,
    date_format: Annotated[str | None, Option(help="The format of those dates, such as %d/%m/%Y.")] = None,
    columns: Annotated[str | None, Option(help="Names for a file with no header, as in text,label.")] = None,
    rows: Annotated[
        str | None, Option(help="The list that holds a JSON file's rows. [default: by the columns]")
    ] = None,
    encoding: Annotated[str | None, Option(help="The file's encoding, if it is not UTF-8.")] = None,
    sheet: Annotated[str | None, Option(help="The worksheet to read.")] = None,
    repo: Annotated[
        Path | None, Option(help="Instead of data, a git repository whose commits become the items.")
    ] = None,
    test: Annotated[
        str | None, Option(help="The command that runs its tests. {tests} is those that a commit changes.")
    ] = None,
    assistant: Annotated[
        str | None, Option(help="claude_code or codex. [default: by what is installed]")
    ] = None,
    commits: Annotated[
        int | None, Option(min=1, help=f"The most commits to try. [default: {COMMITS}]")
    ] = None,
    python: Annotated[
        Path | None,
        Option(help="The tests' Python environment. [default: the repository's, or the active one]"),
    ] = None,
    read: Annotated[
        list[Path] | None, Option(help="A program or folder that the tests need; repeatable.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Write a task for your own data, or from the history of a repository."""
    from meta_harness.cli import screens
    from meta_harness.tasks.scaffold import write_task

    terminal = terminal_of(context)
    keys = {
        "description": description,
        "scorer": scorer,
        "metric": metric,
        "positive": positive,
        "choices": _names(choices),
        "choice_target": choice_target,
        "tests": tests,
        "group": group,
        "order_by": order_by,
        "date_format": date_format,
        "columns": _names(columns),
        "rows": rows,
        "encoding": encoding,
        "sheet": sheet,
    }

    if any((repo, test, assistant, commits, python, read)):
        from meta_harness.api.blocking import block_on
        from meta_harness.api.repository_task import RepositoryRequest, write_repository_task

        if not repo or not test:
            raise InputError("A task from a repository needs both --repo PATH and --test COMMAND.")
        if any((settings, data, inputs, target, describe, *(keys | {"description": None}).values())):
            raise InputError(
                "--repo takes no settings, and none of the options that describe a file of data."
            )
        request = RepositoryRequest(
            repo, test, commits or COMMITS, assistant, python, read or (), description
        )
        task = block_on(write_repository_task(folder, request, terminal))
        screens.new_task(terminal, folder, task, as_json)
        return

    def write() -> "Task":
        if not data or not (inputs or target):
            raise InputError("A new task needs --data FILE and --input COLUMN.")
        return write_task(
            folder,
            data=data,
            input=inputs or (),
            target=target,
            **keys | {"description": description or describe},
        )

    if describe is None:
        if settings:
            raise InputError(f"{settings[0]!r} is unexpected: `init` takes settings only with --describe.")
        screens.new_task(terminal, folder, write(), as_json)
        return

    from meta_harness.api import describing
    from meta_harness.api.blocking import block_on

    opening = open_options(context, None, settings, yes)
    describing.require_ready(folder, describe, opening.overrides)
    changes = any((data, inputs, target, *keys.values()))
    if not describing.is_under_way(folder) and (changes or not (folder.expanduser() / "task.yaml").exists()):
        picks = [note for note in write().notes if note.startswith("Picked ")]
        if not as_json:
            terminal.show("\n".join(picks))
    written = block_on(describing.write_first_harness(folder, describe, opening))
    screens.new_task(terminal, folder, written.task, as_json, written)


def _names(listed: str | None) -> list[str]:
    return [name.strip() for name in listed.split(",")] if listed else []
