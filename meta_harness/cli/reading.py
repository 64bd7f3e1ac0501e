"""The commands that only read a sweep. They are safe on a running one, and on somebody else's."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from meta_harness.cli.arguments import AsJson, CandidateName, Format, SweepPath, terminal_of
from meta_harness.cli.terminal import command

app = typer.Typer()
OtherName = Annotated[str | None, Argument(metavar="[OTHER]")]
By = Annotated[str | None, Option(metavar="COLUMN", help="Give the score for each value of this column.")]
RunMetric = Annotated[
    bool, Option("--yes", help="Run the metric's code in a sweep from elsewhere, sandboxed.")
]


@app.command("list")
def list_candidates(
    context: Context,
    sweep: SweepPath,
    items: Annotated[bool, Option("--items", help="One row for each item and trial instead.")] = False,
    table_format: Format = "text",
    as_json: AsJson = False,
) -> None:
    """List a sweep's candidates, or a grid's table."""
    from meta_harness.archive.grid import is_grid
    from meta_harness.cli import screens

    screen = screens.grid if is_grid(sweep) else screens.items if items else screens.candidates
    screen(terminal_of(context), sweep, as_json, table_format)


@app.command()
def show(
    context: Context,
    sweep: SweepPath,
    candidate: Annotated[str | None, Argument(metavar="[CANDIDATE]")] = None,
    by: By = None,
    yes: RunMetric = False,
    as_json: AsJson = False,
) -> None:
    """Show the sweep's result, or one candidate's hypothesis, figures and source."""
    from meta_harness.cli import screens

    if by is not None:
        from meta_harness.api.sweep import open_for_figures
        from meta_harness.cli import comparisons
        from meta_harness.verdict.slicing import slice_scores

        archive = open_for_figures(sweep, trust=yes)
        comparisons.slices(
            terminal_of(context), slice_scores(archive, archive.find(candidate or "best"), by), as_json
        )
    elif candidate is None:
        screens.outcome(terminal_of(context), sweep, as_json)
    else:
        screens.candidate(terminal_of(context), sweep, candidate, as_json)


@app.command()
def diff(
    context: Context,
    sweep: SweepPath,
    candidate: CandidateName,
    other: OtherName = None,
    as_json: AsJson = False,
) -> None:
    """Show how a candidate differs from its parent, or how the second differs from the first."""
    from meta_harness.archive.reader import Archive
    from meta_harness.report import inspection

    terminal = terminal_of(context)
    changes = inspection.diff_between(Archive(sweep), candidate, other)
    if as_json:
        terminal.show_json(changes)
    else:
        terminal.show(changes["diff"].rstrip("\n") or "The source is the same.")


@app.command()
def trace(
    context: Context,
    sweep: SweepPath,
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="Or `proposer`, for its transcripts.")],
    item: Annotated[
        str | None, Argument(metavar="[ITEM]", help="Such as search-007, or task/search-007.")
    ] = None,
    stage: Annotated[str | None, Option(help="search, select, heldout... [default: by the item]")] = None,
    wrong: Annotated[bool, Option("--wrong", help="Only the items with less than a full score.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show all that happened on a candidate's items."""
    from meta_harness.archive.narrative import as_text
    from meta_harness.archive.reader import Archive
    from meta_harness.report import inspection

    terminal = terminal_of(context)
    attempts = inspection.attempts(Archive(sweep), candidate, item, stage, wrong=wrong)
    if as_json:
        terminal.show_json([{"task": task, **dict(event)} for task, events in attempts for event in events])
        return
    for task, events in attempts:
        if text := as_text(events):
            trial = f", trial {events[0].trial}" if events[0].trial else ""
            terminal.show(f"=== {task}/{events[0].item}{trial}\n{text}\n")


@app.command()
def compare(
    context: Context,
    sweep: SweepPath,
    candidate: CandidateName,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="[default: the baseline]")] = None,
    of: Annotated[
        Path | None, Option(metavar="SWEEP", help="Take OTHER, by default `best`, from this sweep.")
    ] = None,
    split: Annotated[str | None, Option(help="search or heldout. [default: heldout, if both ran]")] = None,
    by: By = None,
    yes: RunMetric = False,
    as_json: AsJson = False,
) -> None:
    """Give a candidate's paired gain over another, the items that it fixed and broke, and slices."""
    from meta_harness.api.sweep import open_for_figures
    from meta_harness.archive.reader import Archive
    from meta_harness.cli import comparisons
    from meta_harness.verdict.compare import compare_across

    archive = open_for_figures(sweep, trust=yes)
    away = Archive(of) if of else archive
    against = away.find(other or "best") if other or of else archive.require_baseline()
    compared = compare_across((archive, archive.find(candidate)), (away, against), split, by)
    comparisons.comparison(terminal_of(context), compared, as_json)


@app.command()
def report(
    context: Context,
    sweep: SweepPath,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write. [default: SWEEP/private/report.html]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a sweep or a grid as one HTML file that works offline."""
    from meta_harness.report.page.bundle import write_report

    terminal, written = terminal_of(context), write_report(sweep, out)
    if as_json:
        terminal.show_json(written)
    else:
        terminal.show(f"Wrote {written.path} ({written.bytes / 1e6:.1f} MB).")
    if written.note:
        terminal.say(f"{written.note} To see everything: {command('view', sweep)}")
    if written.hidden_rows:
        terminal.say("It holds hidden rows, so do not show it to a proposer.")


@app.command()
def view(
    context: Context,
    sweep: SweepPath,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Serve the report on this machine, following the sweep while it runs."""
    from meta_harness.report.page.server import Viewer

    terminal = terminal_of(context)
    with Viewer(sweep, port) as viewer, suppress(KeyboardInterrupt):
        if as_json:
            terminal.show_json({"url": viewer.url, "port": viewer.server_port})
        else:
            terminal.show(viewer.url)
        sys.stdout.flush()
        terminal.say(f"Showing {sweep}. Press Ctrl-C to stop.")
        viewer.serve_forever()
