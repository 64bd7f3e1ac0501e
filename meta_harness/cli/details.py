"""What the commands print about one candidate."""

from pathlib import Path

from meta_harness.archive.narrative import as_text
from meta_harness.archive.reader import Archive
from meta_harness.cli.terminal import Terminal
from meta_harness.report import inspection, overview


def candidate(terminal: Terminal, sweep: Path, reference: str, as_json: bool) -> None:
    archive = Archive(sweep)
    found = archive.find(reference)
    described = inspection.describe(archive, found)
    if as_json:
        terminal.show_json(described)
        return
    terminal.show(overview.candidate_table(archive, [found]).render())
    by_task = ", ".join(f"{task} {score:.3f}" for task, score in found.task_scores.items())
    facts = {
        "Reason": found.reason,
        "By task": by_task if len(found.task_scores) > 1 else "",
        "Standard error": f"{found.stderr:.3f}" if found.stderr is not None else "",
        "Parents": ", ".join(found.parents),
        "Hypothesis": found.hypothesis,
    }
    terminal.show("".join(f"\n{name}: {fact}" for name, fact in facts.items() if fact))
    for name, text in described["files"].items():
        terminal.show(f"\n--- {name}\n{text.rstrip()}")


def diff(terminal: Terminal, sweep: Path, first: str, second: str | None, as_json: bool) -> None:
    changes = inspection.diff_between(Archive(sweep), first, second)
    if as_json:
        terminal.show_json(changes)
    else:
        terminal.show(changes["diff"].rstrip("\n") or "The source is the same.")


def trace(
    terminal: Terminal,
    sweep: Path,
    reference: str,
    item: str | None,
    stage: str | None,
    wrong: bool,
    as_json: bool,
) -> None:
    attempts = inspection.attempts(Archive(sweep), reference, item, stage, wrong=wrong)
    if as_json:
        terminal.show_json([{"task": task, **dict(event)} for task, events in attempts for event in events])
        return
    for task, events in attempts:
        if text := as_text(events):
            trial = f", trial {events[0].trial}" if events[0].trial else ""
            terminal.show(f"=== {task}/{events[0].item}{trial}\n{text}\n")


def comparison(
    terminal: Terminal,
    sweep: Path,
    first: str,
    second: str | None,
    of: Path | None,
    split: str | None,
    as_json: bool,
) -> None:
    from meta_harness.verdict.compare import compare_across

    archive = Archive(sweep)
    away = Archive(of) if of else archive
    against = away.find(second or "best") if second or of else archive.require_baseline()
    compared = compare_across((archive, archive.find(first)), (away, against), split)
    if as_json:
        terminal.show_json(compared)
        return
    terminal.paragraph(compared.summary)
    for task, own in compared.tasks.items() if len(compared.tasks) > 1 else ():
        terminal.paragraph(f"{task}: {own.score:.3f} against {own.against_score:.3f}, {own}", "- ")
    for title, items in (("Fixed", compared.fixed), ("Broken", compared.broken)):
        names = items if len(archive.tasks) > 1 else [item.partition("/")[2] for item in items]
        terminal.paragraph(f"{title} ({len(items)}): {' '.join(names)}", "- ")
