"""Who leads, who may win, and when to stop: decisions that need only the candidates' results."""

from collections.abc import Iterable, Sequence

from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import Manifest
from meta_harness.records.settings import Winner
from meta_harness.stats.frontier import frontier as pareto


def ranked(candidates: Iterable[Candidate], sign: int) -> list[Candidate]:
    """Only a candidate with every item scored has a rank."""
    return sorted((c for c in candidates if c.status == "scored"), key=lambda c: c.rank_key(sign))


def frontier(candidates: Iterable[Candidate], sign: int) -> list[Candidate]:
    working = {c.id: c for c in ranked(candidates, sign) if c.failed < c.items}
    points = {c.id: (sign * (c.score or 0), c.tokens_per_item or 0) for c in working.values()}
    return [working[name] for name in pareto(points)]


def meets(candidate: Candidate, conditions: Winner) -> bool:
    ceilings = (
        (candidate.tokens_per_item, conditions.max_tokens),
        (candidate.usd_per_item, conditions.max_usd),
    )
    within = all(most is None or (cost is not None and cost <= most) for cost, most in ceilings)
    return within and not candidate.missed_required


def eligible(candidates: Iterable[Candidate], manifest: Manifest) -> list[Candidate]:
    """Those that may win, best first."""
    return [c for c in ranked(candidates, manifest.sign) if meets(c, manifest.settings.winner)]


def baseline(candidates: Sequence[Candidate], manifest: Manifest) -> Candidate | None:
    starting = ranked((c for c in candidates if c.iteration == 0), manifest.sign)
    return next((c for c in starting if manifest.baseline in (None, c.id)), None)


def require_baseline(archive: Archive) -> Candidate:
    candidates, named = archive.candidates(), archive.manifest.baseline
    if not (found := baseline(candidates, archive.manifest)):
        unusable = (c for c in candidates if c.iteration == 0 and named in (None, c.id))
        reasons = " ".join(f"{c.id} is {c.status}: {c.reason}." for c in unusable)
        raise InputError(f"There is no baseline to improve on. {reasons} Fix that and start a new sweep.")
    return found


def reason_to_stop(archive: Archive) -> str | None:
    settings, sign, done = archive.manifest.settings, archive.manifest.sign, archive.iterations()
    stop, candidates = settings.stop, archive.candidates()
    leaders = eligible(candidates, archive.manifest)
    best = leaders[0].score if leaders else None
    if stop.target is not None and best is not None and sign * best >= sign * stop.target:
        return f"stop.target={stop.target:g}"
    if done >= settings.iterations:
        return f"iterations={settings.iterations}"
    improved = min((c.iteration for c in leaders if c.score == best), default=0)
    if stop.plateau and done - improved >= stop.plateau:
        return f"stop.plateau={stop.plateau}"
    yielded = max(
        (c.iteration for c in candidates if c.status in ("scored", "stopped", "incomplete")), default=0
    )
    return f"stop.empty={stop.empty}" if done - yielded >= stop.empty else None
