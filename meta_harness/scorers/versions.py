"""Compares the scorer versions that graded a sweep with those that are installed."""

from meta_harness.archive.reader import Archive
from meta_harness.records.task import TaskSpec
from meta_harness.scorers.registry import ScorerUnavailable, scorer_class


def current_version(spec: TaskSpec) -> int:
    return scorer_class(spec.scorer).version


def outdated_scorers(archive: Archive) -> str:
    """Return a sentence for each task that another version of its scorer graded. It is empty if none did."""
    sentences = []
    for task in archive.manifest.tasks:
        spec = archive.task_spec(task.name)
        try:
            installed = current_version(spec)
        except ScorerUnavailable:
            continue  # A sweep stays readable without its plug-in. Whatever has to grade reports the error.
        if task.scorer_version != installed:
            sentences.append(
                f"Task {task.name} was graded by version {task.scorer_version} of the scorer "
                f"{spec.scorer}, and this release has version {installed}."
            )
    return " ".join(sentences)
