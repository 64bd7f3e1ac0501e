"""Reads from a candidate's trace how it learned, so that an export can go through the same again."""

from collections.abc import Iterator

from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import Outcome, is_reusable, key_without_model
from meta_harness.archive.trace import read_events, read_scores
from meta_harness.export.runtime.recipe import TRIAL, Lesson, Recipe, TaskRecipe
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.events import CallFailed, Learned, Replied, ToolsOffered
from meta_harness.records.lessons import example, lessons
from meta_harness.records.task import Task
from meta_harness.scorers.registry import scorer_for


def recipe_for(archive: Archive, candidate: Candidate) -> Recipe:
    settings = archive.manifest.settings
    tasks = {task.spec.name: _task_recipe(archive, candidate, task) for task in archive.tasks}
    return Recipe(
        model=settings.model,
        embedding=settings.embedding,
        own_python=bool(archive.manifest.environment),
        seed=settings.seed,
        limits=settings.limits,
        tasks=tasks,
    )


def _task_recipe(archive: Archive, candidate: Candidate, task: Task) -> TaskRecipe:
    trace = archive.trace(candidate, task.spec.name)
    steps = {event.item for event in read_events(trace, Learned) if event.trial == TRIAL}
    # A harness without `learn` has only the step that loads it, and takes no train row along.
    taken = tuple(_lessons(archive, candidate, task)) if steps != {"load"} else ()
    if steps != {"load", *(lesson.name for lesson in taken)}:
        raise _incomplete(candidate, task)
    outcomes: Iterator[Outcome] = read_events(trace, Replied, CallFailed)
    return TaskRecipe(
        hash=task.run_hash,
        task=scorer_for(task.spec).task_info(),
        tools=next((offer.tools for offer in read_events(trace, ToolsOffered)), ()),
        resources={resource.name: resource.hash for resource in task.resources},
        lessons=taken,
        replies={
            key_without_model(event.call): event
            for event in outcomes
            if event.item in steps and event.trial == TRIAL and is_reusable(event)
        },
    )


def _lessons(archive: Archive, candidate: Candidate, task: Task) -> Iterator[Lesson]:
    train, online = task.splits["train"], task.spec.learning == "online"
    scores = read_scores(archive.trace(candidate, task.spec.name)) if online else {}
    if online and any((item.id, TRIAL) not in scores for item in train):
        raise _incomplete(candidate, task)
    for name, rows in lessons(task.spec, train):
        yield Lesson(name=name, examples=[example(item, scores.get((item.id, TRIAL))) for item in rows])


def _incomplete(candidate: Candidate, task: Task) -> InputError:
    return InputError(
        f"The trace of {candidate.id} on {task.spec.name} does not hold all its learning, which an export "
        "replays. Restore traces/ from a copy of the sweep."
    )
