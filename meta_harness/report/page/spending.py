"""What a sweep has cost. A call counts once it is answered, so the sum never falls while the sweep runs."""

from collections.abc import Iterable
from pathlib import Path

from meta_harness.records.calls import Role, Spend
from meta_harness.report.page.cache import CachedArchive, Document
from meta_harness.report.rows import model_names


def answered(cached: CachedArchive, traces: Iterable[Path]) -> Spend:
    return sum((spend for trace in traces for spend in cached.charges(trace).answered.values()), Spend())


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
