"""The rules in the settings that end a search. The budget's rule is in `verdict.reserve`."""

from meta_harness.archive.reader import Archive


def reason_to_stop(archive: Archive) -> str | None:
    """Name the setting that ends the search now, if there is one."""
    settings, done = archive.manifest.settings, archive.iterations()
    stop, candidates = settings.stop, archive.candidates()
    leaders = archive.eligible(candidates)
    best = leaders[0].score if leaders else None
    if (
        stop.target is not None
        and best is not None
        and not archive.manifest.direction.is_better(stop.target, best)
    ):
        return f"stop.target={stop.target:g}"
    if done >= settings.iterations:
        return f"iterations={settings.iterations}"
    last_improved = min((c.iteration for c in leaders if c.score == best), default=0)
    if stop.plateau and done - last_improved >= stop.plateau:
        return f"stop.plateau={stop.plateau}"
    usable = [c for c in candidates if c.status in ("scored", "stopped", "incomplete")]
    if done - max((c.iteration for c in usable), default=0) >= stop.empty:
        return f"stop.empty={stop.empty}"
    return None
