"""The documents of the timeline and the spending: when each proposer and each evaluation ran, and what it cost.

Times are on the sweep's own clock, which stands still while no process runs the sweep.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from meta_harness.archive.skimming import Span, merged, skim_spans
from meta_harness.records.calls import Role, Spend
from meta_harness.report.page.cache import CachedArchive, Document
from meta_harness.report.rows import model_names

STAGE_ACTIVITIES = {"search": "search", "select": "selection", "recheck": "selection", "heldout": "heldout"}
"""Any other stage is a control."""
PURPOSES = ("tries", "summaries", "judge", "user")
"""The calls of any other trace, such as those that probe a provider, are listed as `other`."""
FINEST_GAP = 1 / 1000
"""A gap below this share of the whole time would not show, so the bars on both sides of it are joined."""


class Work(NamedTuple):
    activity: str
    traces: list[Path]
    iteration: int | None = None
    candidate: str | None = None


def timeline(cached: CachedArchive) -> Document:
    works = list(_works(cached))
    spans = [_spans(cached, work) for work in works]
    end = max((span[1] for own in spans for span in own), default=0)
    lanes = [
        {
            "activity": work.activity,
            "iteration": work.iteration,
            "candidate": work.candidate,
            "spans": merged(own, end * FINEST_GAP),
            "seconds": _seconds(own),
            "spend": cached.answered(work.traces),
        }
        for work, own in zip(works, spans, strict=True)
        if own
    ]
    activities = {}
    for activity in dict.fromkeys(work.activity for work in works):
        chosen = [n for n, work in enumerate(works) if work.activity == activity and spans[n]]
        if chosen:
            activities[activity] = {
                "seconds": _seconds([span for n in chosen for span in spans[n]]),
                "spend": sum((cached.answered(works[n].traces) for n in chosen), Spend()),
            }
    idle = end - _seconds([span for own in spans for span in own])
    return {"seconds": end, "idle": idle, "lanes": lanes, "activities": activities}


def _works(cached: CachedArchive) -> Iterator[Work]:
    archive = cached.archive
    works = [Work("proposer", [archive.transcript(n)], n) for n in cached.transcribed()]
    for candidate in archive.candidates():
        for stage in archive.stages(candidate):
            traces = [archive.trace(candidate, task.name, stage) for task in archive.manifest.tasks]
            works.append(
                Work(STAGE_ACTIVITIES.get(stage, "controls"), traces, candidate.iteration, candidate.id)
            )
    yield from works
    taken = {trace for work in works for trace in work.traces}
    others: dict[str, list[Path]] = {}
    for trace in archive.all_traces():
        if trace not in taken:
            purpose = archive.purpose_of(trace)
            others.setdefault(purpose if purpose in PURPOSES else "other", []).append(trace)
    yield from (Work(purpose, traces) for purpose, traces in others.items())


def _spans(cached: CachedArchive, work: Work) -> list[Span]:
    def read(trace: Path) -> list[Span]:
        return cached.figures.recall(("spans", trace), [trace], lambda: skim_spans(trace))

    spans = merged(span for trace in work.traces for span in read(trace))
    if work.activity != "proposer" or not spans:
        return spans
    # A transcript with no call of its own came with `rescore`, and its times are another sweep's.
    charges = cached.charges(work.traces[0])
    has_calls = charges.answered or charges.waiting or charges.lost
    return [(spans[0][0], spans[-1][1])] if has_calls else []  # Between its calls, a proposer's tools run.


def _seconds(spans: list[Span]) -> float:
    return round(sum(end - start for start, end in merged(spans)), 3)


def spent(cached: CachedArchive) -> Document:
    """Add up the answered calls by role and model, and apart from them the calls that were cut off.

    This is not in the summary, because it has to read every trace.
    """
    archive = cached.archive
    totals: dict[tuple[Role, str], Spend] = {}
    cut_off = Spend()
    if archive.manifest.is_shared and (result := archive.result()):
        totals = {(role, ""): spend for role, spend in result.spent.items()}
    names = model_names(archive)
    for trace in archive.all_traces():
        for (role, model), spend in cached.charges(trace).answered.items():
            payer = role, names.get(model, "")
            totals[payer] = totals.get(payer, Spend()) + spend
        cut_off = sum((call.reserved for call in cached.cut_off(trace)), cut_off)
    shares = [
        {"role": role, "model": model, **dict(spend)} for (role, model), spend in sorted(totals.items())
    ]
    return {"answered": shares, "cut_off": cut_off}
