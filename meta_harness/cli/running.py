"""The commands that run harnesses, or may spend money."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from meta_harness.cli.arguments import (
    AsJson,
    Config,
    Data,
    Format,
    Harnesses,
    Out,
    SettingWords,
    SweepPath,
    TasksAndSettings,
    Words,
    Yes,
    names_and_settings,
    open_options,
    terminal_of,
)
from meta_harness.cli.terminal import command
from meta_harness.records.errors import InputError

GATE_MISSED = 3
"""The exit status for a gate that was missed. An outage gives 1, and wrong usage 2."""

app = typer.Typer()


@app.command()
def check(
    context: Context,
    words: TasksAndSettings = None,
    harness: Harnesses = None,
    data: Data = None,
    config: Config = None,
    grades: Annotated[
        Path | None, Option(help="Answers that you have graded, to measure a judge by.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try the data, scorer, sandbox, keys and one real call; estimate the cost."""
    from meta_harness.api import grid
    from meta_harness.api.blocking import block_on
    from meta_harness.api.checking.check import Check
    from meta_harness.api.launching.launch import ConfigFile, Launch
    from meta_harness.cli import screens
    from meta_harness.settings.overrides import parse

    tasks, settings = names_and_settings(words)
    file, given = ConfigFile.read(config), parse(settings)
    launch = file.apply_to(Launch(tasks, harness or (), given, data=data or ()))
    if axes := file.axes_without(given):
        sweeps = [each for _, each in grid.launches_of(launch, axes)]
        launch = sweeps[0]
        terminal_of(context).say(
            f"Checking the first of {len(sweeps)} sweeps. Each costs about as much again."
        )
    findings = block_on(Check(launch, grades).run())
    screens.findings(terminal_of(context), findings, as_json)
    raise typer.Exit(max(finding.exit_status for finding in findings))


@app.command()
def evaluate(
    context: Context,
    words: TasksAndSettings = None,
    harness: Harnesses = None,
    out: Out = None,
    data: Data = None,
    config: Config = None,
    min_score: Annotated[
        float | None, Option(metavar="X", help="Exit with 3 if a harness scores worse than this.")
    ] = None,
    against: Annotated[
        Path | None,
        Option(metavar="SWEEP", help="Exit with 3 if a harness scores worse than this sweep's best."),
    ] = None,
    max_drop: Annotated[
        float | None, Option(metavar="D", help="With --against, the loss that still passes. [default: 0]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score harnesses on the search items: a sweep with no proposals."""
    from meta_harness.api.launching.launch import ConfigFile, Launch
    from meta_harness.api.running import start
    from meta_harness.archive.reader import Archive
    from meta_harness.cli import comparisons, screens
    from meta_harness.settings.overrides import parse
    from meta_harness.verdict.gate import Gate

    terminal, (names, settings) = terminal_of(context), names_and_settings(words)
    terminal.resumes(None, settings)
    launch = ConfigFile.of_one_sweep(config).apply_to(
        Launch(names, harness or (), parse(settings), out, data or (), command="evaluate")
    )
    if (min_score, against, max_drop) != (None, None, None):
        gate = Gate(min_score, Archive(against) if against else None, max_drop)
        terminal.has_gate = True
        with screens.standing_if_cut_short(terminal, as_json):
            archive = Archive(start(launch, terminal, gate.against))
        result = gate.check(archive)
        comparisons.gate(terminal, archive, result, as_json)
        raise typer.Exit(0 if result.passed else GATE_MISSED)
    with screens.standing_if_cut_short(terminal, as_json):
        root = start(launch, terminal)
    screens.outcome(terminal, root, as_json)


@app.command()
def run(
    context: Context,
    words: TasksAndSettings = None,
    harness: Harnesses = None,
    out: Out = None,
    data: Data = None,
    config: Config = None,
    baseline: Annotated[str | None, Option(help="The starting harness to beat. [default: the best]")] = None,
    brief: Annotated[Path | None, Option(help="Your own template for the proposer's brief.")] = None,
    earlier: Annotated[list[Path] | None, Option("--from", help="An earlier sweep to start from.")] = None,
    multirun: Annotated[bool, Option("--multirun", "-m", help="A sweep for each of seed=0,1,2 etc.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search for a better harness."""
    from meta_harness.api import grid
    from meta_harness.api.launching.launch import ConfigFile, Launch
    from meta_harness.api.running import start
    from meta_harness.cli import screens
    from meta_harness.settings.overrides import parse

    terminal, (tasks, settings) = terminal_of(context), names_and_settings(words)
    terminal.resumes(None, settings)
    fixed, axes = grid.parse_axes(settings) if multirun else (parse(settings), {})
    file = ConfigFile.read(config)
    launch = file.apply_to(
        Launch(tasks, harness or (), fixed, out, data or (), baseline, brief, earlier or ())
    )
    axes = file.axes_without(fixed) | axes
    screens.outcome(
        terminal, grid.start(launch, axes, terminal) if axes else start(launch, terminal), as_json
    )


@app.command()
def resume(
    context: Context,
    sweep: SweepPath,
    settings: SettingWords = None,
    note: Annotated[str | None, Option(help="Advice for the proposer.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Continue a sweep or a grid, or extend it with more iterations or budget."""
    from meta_harness.api import grid, operations
    from meta_harness.api.blocking import block_on
    from meta_harness.archive.grid import is_grid
    from meta_harness.cli import screens

    run_to_end = grid.run_to_end if is_grid(sweep) else operations.resume
    block_on(run_to_end(sweep, open_options(context, sweep, settings, yes), note))
    screens.outcome(terminal_of(context), sweep, as_json)


@app.command()
def rescore(
    context: Context,
    sweep: SweepPath,
    out: Annotated[Path, Option(help="A new folder for the rescored sweep.")],
    words: TasksAndSettings = None,
    data: Data = None,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="The report's file of likely wrong labels, once you have mended it."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Score a sweep's candidates on its mended tasks, paying only for requests that are new."""
    from meta_harness.api import rescoring
    from meta_harness.cli import screens

    tasks, settings = names_and_settings(words)
    root = rescoring.rescore(
        sweep, tasks, data or (), out, open_options(context, None, settings, yes), labels
    )
    screens.outcome(terminal_of(context), root, as_json)


@app.command()
def ask(
    context: Context,
    sweep: SweepPath,
    settings: SettingWords = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Print the brief for an external proposer, and prepare its workspace."""
    from meta_harness.api import operations
    from meta_harness.api.blocking import block_on

    terminal = terminal_of(context)
    brief = block_on(operations.ask(sweep, open_options(context, sweep, settings, yes)))
    if as_json:
        terminal.show_json(
            {"brief": brief.text, "workspace": str(brief.workspace), "drafts": str(brief.drafts)}
        )
    else:
        terminal.show(brief.text)
    terminal.say(f"Once the drafts are written: {command('tell', sweep)}")


@app.command()
def tell(
    context: Context,
    sweep: SweepPath,
    words: Annotated[Words, Argument(metavar="[FOLDER]...", help="[default: the workspace's drafts]")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Check and score an external proposer's harnesses."""
    from meta_harness.api import operations
    from meta_harness.api.blocking import block_on
    from meta_harness.cli import screens

    folders, settings = names_and_settings(words)
    batch = block_on(
        operations.tell(sweep, list(map(Path, folders)), open_options(context, sweep, settings, yes))
    )
    screens.candidates(terminal_of(context), sweep, as_json, only=batch)


@app.command()
def finish(
    context: Context,
    sweep: SweepPath,
    settings: SettingWords = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """End the search where it stands, and give the verdict."""
    from meta_harness.api import operations
    from meta_harness.api.blocking import block_on
    from meta_harness.cli import screens

    block_on(operations.finish(sweep, open_options(context, sweep, settings, yes)))
    screens.outcome(terminal_of(context), sweep, as_json)


@app.command()
def reproduce(
    context: Context,
    sweep: SweepPath,
    words: Annotated[Words, Argument(metavar="[CANDIDATE]", help="[default: all; with --live, best]")] = None,
    live: Annotated[bool, Option("--live", help="Call the model again, and show both scores.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run the archived code again against the recorded replies, and check every score."""
    from meta_harness.api import reproduction
    from meta_harness.api.blocking import block_on
    from meta_harness.cli import screens

    names, settings = names_and_settings(words)
    if len(names) > 1:
        raise InputError("Name one candidate, or none for all of them.")
    options, name = open_options(context, None, settings, yes), next(iter(names), None)
    if live:
        screens.live(
            terminal_of(context), block_on(reproduction.reproduce_live(sweep, name, options)), as_json
        )
        return
    checked = block_on(reproduction.reproduce(sweep, name, options))
    screens.reproduction(terminal_of(context), checked, as_json)
    raise typer.Exit(0 if checked.reproduced else 1)


@app.command()
def transfer(
    context: Context,
    sweep: SweepPath,
    words: Annotated[
        Words, Argument(metavar="[TASK]... [KEY=VALUE]...", help="model.name=a,b tries both.")
    ] = None,
    out: Annotated[Path | None, Option(help="A new folder for the runs. [default: runs/transfer]")] = None,
    data: Data = None,
    table_format: Format = "text",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Score the winner against the baseline with other models, or on other tasks."""
    from meta_harness.api.transfer import start_transfer
    from meta_harness.cli import screens

    tasks, settings = names_and_settings(words)
    options = open_options(
        context, None, [s for s in settings if s.startswith(("sandbox=", "executor="))], yes
    )
    root = start_transfer(sweep, tasks, settings, data or (), out, options)
    screens.grid(terminal_of(context), root, as_json, table_format)
