"""A candidate as an installable package that runs without the optimizer."""

import json
import keyword
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2

from meta_harness.archive.files import (
    already_exists,
    is_in_use,
    new_folder,
    record_bytes,
    under,
    write_folder,
)
from meta_harness.archive.images import file_name, hashes_of
from meta_harness.archive.input_form import input_form
from meta_harness.archive.modes import with_modes
from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import is_reusable, key_without_model, read_outcomes
from meta_harness.archive.trace import read_events, read_scores
from meta_harness.export.checks import caveats, checked_harness, package_notes
from meta_harness.export.dependencies import (
    EXTRA_REQUIREMENT,
    OURS,
    libraries_of_harness,
    libraries_of_runtime,
    requirements,
    runtime_files,
    under_package_name,
)
from meta_harness.export.runtime import command
from meta_harness.export.runtime.recipe import IMAGES, RECIPE, TRIAL, Lesson, Recipe, TaskRecipe
from meta_harness.models.services import credentials_in_words
from meta_harness.records.base import Files
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.events import Learned, ToolsOffered
from meta_harness.records.plain import counted, plain
from meta_harness.records.stage import example, lessons
from meta_harness.records.task import Task
from meta_harness.scorers.registry import scorer_for

BUILD = "from flit_core import buildapi; buildapi.build_wheel('dist')"


@dataclass(frozen=True)
class Package:
    name: str
    """As it is imported. The distribution and the command have hyphens for its underscores."""
    files: Files
    dependencies: list[str]
    notes: list[str]


def make_package(
    archive: Archive, candidate: Candidate, provider_of: Callable[[str], type], name: str | None
) -> Package:
    """Put a package together in memory. The harness is read, and none of it is run."""
    harness, blocks = checked_harness(archive, candidate), archive.blocks()
    recipe = recipe_for(archive, candidate)
    providers = {model.kind: provider_of(model.kind) for model in recipe.all_models().values()}
    for kind, provider in providers.items():
        if not provider.__module__.startswith(f"{OURS}."):
            raise InputError(f"model={kind} is a plug-in, and cannot be exported.")
    runtime = runtime_files([command.__name__, *(provider.__module__ for provider in providers.values())])
    imports = set() if recipe.own_python else libraries_of_harness(harness, blocks)
    libraries = libraries_of_runtime(runtime), imports
    needed, unknown = requirements(*libraries, archive.manifest.versions)
    name = _package_name(archive, name, taken={"mcp", "blocks", "harness"}.union(*libraries))
    notes = caveats(archive, candidate) + package_notes(archive, candidate)
    if tools := dict.fromkeys(
        tool.name for task_recipe in recipe.tasks.values() for tool in task_recipe.tools
    ):
        notes.append(f"It runs only from Python, given Harness(tools=...) with your own: {', '.join(tools)}.")
    if any(task_recipe.has_user for task_recipe in recipe.tasks.values()):
        notes.append(
            "It talks with a user: call solve(first_message, user=function). The function gets each of its "
            "messages, and returns the reply, or None to end. Its scores are with a simulated user."
        )
    if any(task_recipe.takes_images for task_recipe in recipe.tasks.values()):
        notes.append("Give a problem's images with --image FILE, or with solve(text, images=[...]).")
    if count := len({found for task_recipe in recipe.tasks.values() for found in task_recipe.images}):
        notes.append(f"It holds the {counted(count, 'image')} of the train rows that it learns from.")
    if unknown:
        notes.append(f"It may import {', '.join(unknown)}, which is not installed and so is no dependency.")
    values = {
        "package": name,
        "command": name.replace("_", "-"),
        "providers": {
            kind: (provider.__module__.removeprefix(f"{OURS}."), provider.__name__)
            for kind, provider in providers.items()
        },
        "credentials": credentials_in_words,
        "requirements": needed,
        "extra": EXTRA_REQUIREMENT,
        "candidate": candidate,
        "manifest": archive.manifest,
        "result": archive.result(),
        "recipe": recipe,
        "metric": archive.tasks[0].spec.metric,
        "input_forms": {task.spec.name: input_form(task) for task in archive.tasks},
        "sweep": archive.root.name,
        "notes": notes,
    }
    inner = {
        **{file: _render(file, values) for file in ("__init__.py", "__main__.py")},
        **files_to_run(archive, recipe, harness),
        **under("_runtime", under_package_name(runtime, f"{name}._runtime")),
    }
    outer = {file: _render(file, values) for file in ("pyproject.toml", "constraints.txt", "README.md")}
    if packages := archive.manifest.environment:
        pins = [f"{package}=={version}\n" for package, version in packages.items() if package != "python"]
        outer["environment.txt"] = "".join(pins).encode()
    return Package(name, outer | under(f"src/{name}", inner), [r.compatible for r in needed], notes)


def files_to_run(archive: Archive, recipe: Recipe, harness: Files) -> Files:
    """Return what an `ExportedHarness` reads from its folder."""
    images = {found: t.images[found] for t in archive.tasks for found in recipe.tasks[t.spec.name].images}
    modes = {name: mode for task in archive.tasks for name, mode in task.spec.resource_modes.items()}
    return {
        **{f"{IMAGES}/{file_name(found, data)}": data for found, data in images.items()},
        RECIPE: record_bytes(recipe),
        **under("harness", with_modes(harness, modes)),
        **under("blocks", archive.blocks()),
        **{f"resources/{r.hash}": r.path.read_bytes() for task in archive.tasks for r in task.resources},
    }


def write_package(package: Package, out: Path, *, wheel: bool) -> Path | None:
    """The folder appears complete or not at all. Returns where the wheel is."""
    if is_in_use(out):
        raise already_exists(out)
    with new_folder(out.resolve()) as draft:
        write_folder(draft, package.files)
        if wheel:
            _build_wheel(draft)
    return next((out / "dist").iterdir()) if wheel else None


def _build_wheel(project: Path) -> None:
    """With all its metadata static, flit imports nothing from the project, and it needs no network."""
    (project / "dist").mkdir()
    built = subprocess.run([sys.executable, "-P", "-c", BUILD], cwd=project, capture_output=True, text=True)
    if built.returncode:
        raise MetaHarnessError(f"The wheel could not be built: {built.stderr.strip().splitlines()[-1]}")


def _package_name(archive: Archive, wanted: str | None, taken: set[str]) -> str:
    if wanted is None:
        words = re.findall(r"[a-z0-9]+", archive.manifest.tasks[0].name.lower())
        usable = words and words[0][0].isalpha() and words != ["meta"]
        return "_".join([*([] if usable else ["exported"]), *words, "harness"])
    name = wanted.replace("-", "_")
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name) or keyword.iskeyword(name):
        raise InputError(f"--name {wanted} cannot be imported. Use lower-case letters, digits and hyphens.")
    if name in taken | sys.stdlib_module_names | {OURS}:
        raise InputError(f"--name {wanted} would hide the module {name}. Choose another.")
    return name


def _verbatim(text: object) -> str:
    """Indent text as a block, so that a model's words stay text wherever the card is shown."""
    return "\n".join(f"    {plain(line)}" for line in str(text).splitlines())


def _render(file: str, values: dict[str, object]) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"verbatim": _verbatim, "shell": shlex.quote, "quoted": json.dumps}
    return templates.get_template(f"{file}.j2").render(values).encode(errors="backslashreplace")


def recipe_for(archive: Archive, candidate: Candidate) -> Recipe:
    """Read from a candidate's trace how it learned, so that an export can go through the same again."""
    settings = archive.manifest.settings
    tasks = {task.spec.name: _task_recipe(archive, candidate, task) for task in archive.tasks}
    return Recipe(
        model=settings.model,
        models=settings.models,
        named_models=archive.manifest.named_models,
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
    outcomes = read_outcomes(trace)
    return TaskRecipe(
        hash=task.run_hash,
        task=scorer_for(task.spec).task_info(),
        tools=next((offer.tools for offer in read_events(trace, ToolsOffered)), ()),
        resources={resource.name: resource.hash for resource in task.resources},
        lessons=taken,
        images=tuple(hashes_of(task.splits["train"])) if taken and task.images else (),
        has_user=task.spec.has_user,
        speaks_first=not any(item.input for item in task.splits["search"]),
        takes_images=task.spec.has_images,
        needs_image=task.spec.has_images and all(hashes_of([i]) for i in task.items),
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
