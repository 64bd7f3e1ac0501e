"""When to stop, going by the candidates' results."""

from meta_harness.archive.reader import Archive


def reason_to_stop(archive: Archive) -> str | None:
    settings, direction, done = archive.manifest.settings, archive.manifest.direction, archive.iterations()
    stop, candidates = settings.stop, archive.candidates()
    leaders = archive.eligible(candidates)
    best = leaders[0].score if leaders else None
    if stop.target is not None and best is not None and not direction.is_better(stop.target, best):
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
