"""What the commands print about a sweep and its candidates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from meta_harness.archive.grid import is_grid
from meta_harness.archive.reader import SHARED_COPY_LACKS, Archive
from meta_harness.archive.source_diff import source_text
from meta_harness.cli.terminal import Terminal, command
from meta_harness.records.calls import in_words
from meta_harness.records.candidate import Candidate, cost_in_words, in_words_by_model
from meta_harness.records.errors import BrokenHarness, Outage, ProviderDown
from meta_harness.records.plain import counted
from meta_harness.records.result import Result
from meta_harness.records.task import Task
from meta_harness.report import overview
from meta_harness.report.tables import ReportTable
from meta_harness.scorers.registry import outdated_scorers

if TYPE_CHECKING:
    from meta_harness.api.checking.check import CheckResult
    from meta_harness.api.describing import FirstHarness
    from meta_harness.api.reproduction import LiveScore, Reproduction
    from meta_harness.verdict.replay import Replayed


def new_task(
    terminal: Terminal, folder: Path, task: Task, as_json: bool, first: "FirstHarness | None" = None
) -> None:
    if as_json:
        sizes = {split: len(items) for split, items in task.splits.items()}
        more = {"harness": str(first.harness), "spent": first.spent.model_dump()} if first else {}
        terminal.show_json(
            {"task": str(folder), **dict(task.spec), "sizes": sizes, "notes": task.notes, **more}
        )
        return
    terminal.show("\n".join([f"Wrote {folder / 'task.yaml'}.", str(task), *task.notes]))
    if first:
        terminal.show(f"The proposer wrote {folder / first.harness.name}, for {in_words(first.spent)}.")
    terminal.show(f"Next: {command('check', folder)}")


def findings(terminal: Terminal, found: Sequence["CheckResult"], as_json: bool) -> None:
    if as_json:
        terminal.show_json([finding.model_dump(exclude={"exit_status"}) for finding in found])
        return
    for finding in found:
        mark = "ok" if finding.ok else "FAIL" if finding.exit_status else "note"
        terminal.show(f"{mark:<5}{finding.check:<10}" + finding.detail.replace("\n", "\n" + " " * 15))


def candidates(
    terminal: Terminal,
    sweep: Path,
    as_json: bool,
    style: str = "text",
    only: Sequence[Candidate] | None = None,
) -> None:
    archive = Archive(sweep)
    listed = archive.candidates() if only is None else only
    if as_json:
        terminal.show_json(listed)
    else:
        terminal.show(overview.candidate_table(archive, listed).render(style))
    for swap in archive.manifest.swaps:
        terminal.say(swap)
    _say_what_it_lacks(terminal, archive)


def _say_what_it_lacks(terminal: Terminal, archive: Archive) -> None:
    if archive.manifest.is_shared:
        terminal.say(SHARED_COPY_LACKS)


def candidate(terminal: Terminal, sweep: Path, reference: str, as_json: bool) -> None:
    archive = Archive(sweep)
    found = archive.find(reference)
    files = {name: source_text(content) for name, content in archive.harness(found).items()}
    _say_what_it_lacks(terminal, archive)
    if as_json:
        terminal.show_json({**found.model_dump(), "files": files})
        return
    terminal.show(overview.candidate_table(archive, [found]).render())
    by_task = ", ".join(f"{task} {score:.3f}" for task, score in found.task_scores.items())
    is_costed = archive.goal.saves and found.status == "scored"
    facts = {
        "Reason": found.reason,
        "By task": by_task if len(found.task_scores) > 1 else "",
        "Standard error": f"{found.stderr:.3f}" if found.stderr is not None else "",
        "Cost per item": cost_in_words(archive.cost(found), archive.manifest.cost_unit) if is_costed else "",
        "Per item, by model": in_words_by_model(found.by_model),
        "Parents": ", ".join(found.parents),
        "Hypothesis": found.hypothesis,
    }
    terminal.show("".join(f"\n{name}: {fact}" for name, fact in facts.items() if fact))
    for name, text in files.items():
        terminal.show(f"\n--- {name}\n{text.rstrip()}")


def items(terminal: Terminal, sweep: Path, as_json: bool, style: str) -> None:
    from meta_harness.report.rows import item_rows

    rows = list(item_rows(Archive(sweep)))
    if as_json:
        terminal.show_json(rows)
    else:
        terminal.show(ReportTable.of(rows).render(style))


def grid(terminal: Terminal, root: Path, as_json: bool, style: str = "text") -> None:
    from meta_harness.report.experiments import grid_rows, grid_table

    if as_json:
        terminal.show_json(grid_rows(root))
    else:
        terminal.show(grid_table(root, style).render(style))


@contextmanager
def standing_if_cut_short(terminal: Terminal, as_json: bool) -> Iterator[None]:
    """After an outage or a broken harness, what was scored is still worth seeing."""
    try:
        yield
    except (Outage, ProviderDown, BrokenHarness):
        if terminal.sweep:
            candidates(terminal, terminal.sweep, as_json)
        raise


def outcome(terminal: Terminal, sweep: Path, as_json: bool) -> None:
    """Where a sweep stands: its verdict if it has one, and otherwise its candidates."""
    if is_grid(sweep):
        grid(terminal, sweep, as_json)
        return
    archive = Archive(sweep)
    if outdated := outdated_scorers(archive):
        terminal.say(f"{outdated} `rescore` gives the figures under the newer one.")
    if not (result := archive.result()):
        candidates(terminal, sweep, as_json)
        if archive.manifest.command == "run" and not archive.manifest.is_shared:
            waits = archive.manifest.takes_proposals
            terminal.say(f"No verdict yet. Next: {command('ask' if waits else 'resume', sweep)}")
    elif as_json:
        terminal.show_json(result)
    else:
        _verdict(terminal, archive, result)
        if not archive.manifest.is_shared:
            _next_steps(terminal, sweep, archive, result)
    if result:
        _say_what_it_lacks(terminal, archive)


def _verdict(terminal: Terminal, archive: Archive, result: Result) -> None:
    if result.winner:
        unit = "dollars" if archive.manifest.cost_unit == "usd" else "tokens"
        terminal.show(
            f"\nThe frontier of score and {unit}:\n{overview.frontier_table(archive, result).render()}"
        )
        if why := overview.why_off_the_frontier(archive, result):
            terminal.paragraph(why)
    label = " (exploratory)" if result.exploratory else ""
    terminal.show(f"\nVerdict: {result.verdict}{label}")
    terminal.paragraph(result.summary)
    if result.parser_gain:
        terminal.paragraph(result.parser_gain.finding)
    sections = {
        "Clearly worse": list(map(str, result.worse_slices)),
        "Controls": [f"{control.name.capitalize()}: {control.finding}" for control in result.controls],
        "Notes": result.notes,
        "Spent": [
            f"{role}: {in_words(spend)}, {spend.tokens:,} tokens" for role, spend in result.spent.items()
        ],
    }
    for title, lines in sections.items():
        if lines:
            terminal.show(f"\n{title}:")
        for line in lines:
            terminal.paragraph(line, "- ")


def _next_steps(terminal: Terminal, sweep: Path, archive: Archive, result: Result) -> None:
    from meta_harness.export.checks import runs_programs  # It loads NumPy, which `list` does without.

    steps: list[tuple[object, ...]] = [("list", sweep)]
    if result.winner:
        steps += [("show", sweep, "best"), ("trace", sweep, "best", "--wrong"), ("reproduce", sweep)]
    if result.winner and result.winner != result.baseline:
        winner = archive.find(result.winner)
        if not runs_programs(archive, winner):
            steps.append(("export", sweep, "--out", f"{archive.root.name}-harness"))
        elif not winner.is_starting and any(task.repository for task in archive.tasks):
            steps.append(("export", sweep, "--branch", "better-instructions"))
    terminal.show("\nTry next:\n" + "\n".join(f"  {command(*step)}" for step in steps))


def reproduction(terminal: Terminal, checked: "Reproduction", as_json: bool) -> None:
    if as_json:
        terminal.show_json(checked)
    else:
        rows = [
            {
                **c.model_dump(exclude={"difference", "changed_by_scorer", "on_trust"}),
                "replay": _replay_in_a_word(c),
            }
            for c in checked.candidates
        ]
        terminal.show(ReportTable.of(rows).render())
    if not checked.reproduced:
        terminal.say(f"Not reproduced. {checked.difference}")
    elif not as_json:
        terminal.paragraph(_reproduced(checked))


def _replay_in_a_word(replayed: "Replayed") -> str:
    if replayed.difference:
        return "differs"
    return "same answers" if replayed.changed_by_scorer or replayed.on_trust else "same"


def _reproduced(checked: "Reproduction") -> str:
    count = sum(candidate.items for candidate in checked.candidates)
    changed = [f"{c.id}, {change}" for c in checked.candidates for change in c.changed_by_scorer]
    trusted = sum((Counter(candidate.on_trust) for candidate in checked.candidates), Counter[str]())
    what = "answers" if changed or trusted else "answers and scores"
    sentences = [f"Reproduced: all {count:,} {what} are as recorded, with no model call."]
    if changed:
        sentences.append(
            f"The scorer has been mended since, and {len(changed):,} of them would get another score. For "
            f"example, {changed[0]}. `rescore` gives the figures under today's scorer."
        )
    if trusted:
        sentences.append(
            f"{trusted.total():,} of the scores are taken on trust from the traces, unchecked. They rest on the "
            f"items' final files, and a replay does not make those again: {'; '.join(trusted)}."
        )
    return " ".join(sentences)


def live(terminal: Terminal, scores: "LiveScore", as_json: bool) -> None:
    if as_json:
        terminal.show_json(scores)
        return
    items = counted(scores.difference.items, f"{scores.split} item")
    terminal.paragraph(
        f"{scores.id} on {items}: recorded {scores.recorded:.3f}, live {scores.live:.3f}, "
        f"a gain of {scores.difference}."
    )
