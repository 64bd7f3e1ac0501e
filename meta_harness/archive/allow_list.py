"""Whether a proposer may read search traces."""

from meta_harness.archive.reader import Archive


def shows_traces(archive: Archive) -> bool:
    """Whether a proposer may read the search traces, and so anything about a single search item."""
    return archive.manifest.settings.feedback == "traces"
