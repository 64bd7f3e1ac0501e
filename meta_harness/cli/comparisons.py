"""What the commands print about slices, about two candidates side by side, and about a gate."""

from collections.abc import Sequence

from meta_harness.archive.item_table import one_line
from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.cli.terminal import Terminal, command
from meta_harness.records.result import Comparison, GateResult, SliceScore
from meta_harness.report import overview

MOST_BROKEN_SHOWN, LONGEST_TEXT = 20, 60


def slices(terminal: Terminal, scores: Sequence[SliceScore], as_json: bool) -> None:
    if as_json:
        terminal.show_json(scores)
    else:
        terminal.show(overview.slice_score_table(scores).render())


def comparison(terminal: Terminal, compared: Comparison, as_json: bool) -> None:
    if as_json:
        terminal.show_json(compared)
        return
    terminal.paragraph(compared.summary)
    for task, own in compared.tasks.items() if len(compared.tasks) > 1 else ():
        terminal.paragraph(f"{task}: {own.score:.3f} against {own.against_score:.3f}, {own}", "- ")
    for title, items in (("Fixed", compared.fixed), ("Broken", compared.broken)):
        terminal.paragraph(f"{title} ({len(items)}): {' '.join(_names(compared, items))}", "- ")
    if compared.slices:
        terminal.show(f"\n{overview.slice_comparison_table(compared.slices).render()}")


def _names(compared: Comparison, items: Sequence[str]) -> list[str]:
    return [item if len(compared.tasks) > 1 else item.partition("/")[2] for item in items]


def gate(terminal: Terminal, archive: Archive, result: GateResult, as_json: bool) -> None:
    if as_json:
        terminal.show_json(result)
        return
    terminal.show(overview.candidate_table(archive, archive.candidates()).render())
    for check in result.checks:
        terminal.show()
        terminal.paragraph(
            f"{check.candidate} {'passed' if check.passed else 'missed'} the gate. {check.finding}"
        )
        if compared := check.comparison:
            for worse in (found for found in compared.slices if found.is_worse):
                terminal.paragraph(str(worse), "- ")
            _broken_items(terminal, archive, check.candidate, compared)


def _broken_items(terminal: Terminal, archive: Archive, candidate: str, compared: Comparison) -> None:
    terminal.show(f"Items fixed: {len(compared.fixed)}. Items that broke: {len(compared.broken)}.")
    table = ScoreTable.on(archive, archive.find(candidate), "search")
    rows = {f"{row.task}/{row.item.id}": row for row in table.rows.values()}
    names = _names(compared, compared.broken)
    for name, key in zip(names[:MOST_BROKEN_SHOWN], compared.broken, strict=False):
        row = rows[key]
        worst = min(row.trials, key=lambda trial: archive.item_direction.oriented(trial.score))
        facts = {"target": row.item.target, "answer": worst.answer, "failure": worst.failure}
        told = (
            f"{fact} {one_line(text, LONGEST_TEXT)!r}" for fact, text in facts.items() if text is not None
        )
        terminal.paragraph(f"{name}: {one_line(row.item.input, LONGEST_TEXT)} ({', '.join(told)})", "- ")
    if rest := names[MOST_BROKEN_SHOWN:]:
        terminal.paragraph(f"Also {' '.join(rest)}", "- ")
    if names:
        terminal.show(f"To see what happened: {command('trace', terminal.sweep, candidate, names[0])}")
