"""The files that a new sweep takes over from an earlier one, with `rescore` or `run --from`."""

from collections.abc import Iterator

from meta_harness.archive import layout
from meta_harness.archive.files import read_folder, record_bytes, under
from meta_harness.archive.proposals import candidate_files
from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import Outcome, is_reusable, read_outcomes
from meta_harness.archive.trace import event_line, read_events
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Event, Replied, Sent
from meta_harness.records.manifest import Exposure

KEPT_FIELDS = {"id", "name", "iteration", "parents", "hypothesis", "tuned", "source", "fingerprint"}
KEPT_FILES = (layout.NOTES, layout.SCRIPTS, layout.BRIEF_TEMPLATE)
KEPT_FOLDERS = (layout.ADVICE, layout.EARLIER, layout.ITERATION_STARTS)


def inherited_files(archive: Archive) -> dict[str, bytes]:
    """Return all that does not depend on how the task grades. The new sweep is charged for none of the replies."""
    files = {name: archive.path(name).read_bytes() for name in KEPT_FILES if archive.path(name).exists()}
    candidates = archive.candidates()
    # An interrupted iteration that has handed in a draft counts as finished, since its brief is out of date.
    iterations = sorted({*archive.finished_iterations(), *(c.iteration for c in candidates if c.iteration)})
    for folder in (*KEPT_FOLDERS, *map(layout.iteration_folder, iterations)):
        files |= under(folder, read_folder(archive.path(folder)))
    for number in iterations:
        batch = [c.id for c in candidates if c.iteration == number and not c.tuned]
        files[layout.batch(number)] = record_bytes(batch)
        if (transcript := archive.transcript(number)).exists():
            events: Iterator[Event] = read_events(transcript)
            lines = (event_line(_already_paid(event)) for event in events if not isinstance(event, Sent))
            files[layout.transcript(number)] = b"".join(lines)
    for candidate in candidates:
        files |= _unscored_candidate(archive, candidate)
    files[layout.INHERITED_REPLIES] = _replies(archive)
    return files


def earlier_files(archive: Archive) -> dict[str, bytes]:
    """Return the candidates and search traces that a sweep started from this one lets its proposer read."""
    return {
        f"{layout.EARLIER}/{archive.manifest.id}/{kind}/{path}": content
        for kind in (layout.CANDIDATES, layout.SEARCH_TRACES)
        for path, content in read_folder(archive.path(kind)).items()
        if path.split("/")[1:] != ["summary.md"]
    }


def exposure_files(exposure: Exposure) -> dict[str, bytes]:
    return {layout.EXPOSURE: record_bytes(exposure)}


def inherited_private_replies(archive: Archive) -> Iterator[Outcome]:
    """Yield the inherited replies of the sweep's own judges and user, whose traces omit those that they reused."""
    for outcome in read_outcomes(archive.path(layout.INHERITED_REPLIES)):
        split = outcome.item.partition("-")[0]
        model = outcome.call.partition("-")[0]
        own = (archive.manifest.settings.judge_on(split), archive.manifest.settings.user)
        if any(settings and settings.identity.startswith(model) for settings in own):
            yield outcome


def _unscored_candidate(archive: Archive, candidate: Candidate) -> dict[str, bytes]:
    harness = archive.harness(candidate)
    unscored = Candidate.model_validate(candidate.model_dump(include=KEPT_FIELDS))
    # A folder that was refused has no files to try again. A broken starting harness is tried again, since
    # the task may have been at fault, unless the user chose to search without it.
    was_left_behind = candidate.is_starting and bool(archive.iterations() or archive.pick())
    if candidate.status == "invalid" and (not harness or was_left_behind):
        unscored = unscored.model_copy(update={"status": "invalid", "reason": candidate.reason})
    return candidate_files(unscored, harness)


def _replies(archive: Archive) -> bytes:
    """Return a trace that has each reply to a harness, a judge or a simulated user once."""
    lines: dict[str, bytes] = {}
    for trace in archive.all_traces():
        if not trace.is_relative_to(archive.path(layout.PROPOSER)):
            for outcome in filter(is_reusable, read_outcomes(trace)):
                lines[outcome.call] = event_line(_already_paid(outcome))
    return b"".join(lines.values())


def _already_paid(event: Event) -> Event:
    if isinstance(event, Replied):
        return event.model_copy(update={"at": 0.0, "reused": True})
    return event.model_copy(update={"at": 0.0})
