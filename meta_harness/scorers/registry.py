"""Finds a scorer by its name in task.yaml. A scorer's module is imported only when a task names it."""

import re
from pkgutil import resolve_name

from meta_harness.archive.reader import Archive
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Task, TaskSpec
from meta_harness.scorers.base import Scorer
from meta_harness.stats.registry import is_task_function

BUILT_IN = {
    "exact": "meta_harness.scorers.exact:ExactScorer",
    "label_set": "meta_harness.scorers.label_set:LabelSetScorer",
    "number": "meta_harness.scorers.number:NumberScorer",
    "choice": "meta_harness.scorers.choice:ChoiceScorer",
    "token_f1": "meta_harness.scorers.token_f1:TokenF1Scorer",
    "json": "meta_harness.scorers.json_fields:JsonScorer",
    "python_tests": "meta_harness.scorers.python_tests.scorer:PythonTestsScorer",
    "math": "meta_harness.scorers.math:MathScorer",
    "judge": "meta_harness.scorers.judge:JudgeScorer",
    "command": "meta_harness.scorers.command:CommandScorer",
    "verifier": "meta_harness.scorers.verifier:VerifierScorer",
}
TASK_FUNCTION = "meta_harness.scorers.function:FunctionScorer"
"""The scorer for every name of the form `file.py:function`."""
ENTRY_POINT_GROUP = "meta_harness.scorers"

_plug_ins: dict[str, type[Scorer]] = {}


class ScorerUnavailable(InputError):
    """No scorer has this name, or its plug-in cannot be loaded."""


def register_scorer(name: str, cls: type[Scorer]) -> None:
    """Make `scorer: NAME` in task.yaml mean this subclass of `Scorer`, for the rest of this process."""
    if name in BUILT_IN:
        raise InputError(f"The scorer {name!r} is built in. Give yours another name.")
    if not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"{name!r} cannot name a scorer. Use letters, digits, dashes and underscores.")
    if not (isinstance(cls, type) and issubclass(cls, Scorer)):
        raise InputError(f"The scorer {name!r} must be a subclass of Scorer, not {cls!r}.")
    if missing := sorted(cls.__abstractmethods__):
        raise InputError(f"The scorer {name!r} has no method `{missing[0]}`. Add it to {cls.__name__}.")
    _plug_ins[name] = cls


def scorer_class(name: str) -> type[Scorer]:
    """Return the scorer of this name. Raises ScorerUnavailable."""
    location = TASK_FUNCTION if is_task_function(name) else BUILT_IN.get(name)
    if location:
        built_in: type[Scorer] = resolve_name(location)
        return built_in
    if name not in _plug_ins:
        _load_plug_in(name)
    return _plug_ins[name]


def scorer_for(spec: TaskSpec) -> Scorer:
    """Return the task's scorer, with its options. It answers questions at once; a `Grader` loads it to grade."""
    return scorer_class(spec.scorer)(spec)


def uses_judge(task: Task) -> bool:
    return scorer_class(task.spec.scorer).uses_judge


def _load_plug_in(name: str) -> None:
    from importlib.metadata import entry_points  # It is slow to import, and most sweeps never need it.

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        function = f"{name}:score" if name.endswith(".py") else "scorer.py:score"
        advice = suggestion(name, {*BUILT_IN, *_plug_ins, *installed.names, function})
        raise ScorerUnavailable(
            f"There is no scorer {name!r}. {advice} If it comes from a plug-in, install that package, "
            "or call `register_scorer` first."
        )
    entry_point = installed[name]
    try:
        register_scorer(name, entry_point.load())
    except Exception as error:
        raise ScorerUnavailable(
            f"The plug-in {entry_point.value} for the scorer {name!r} cannot be loaded "
            f"({type(error).__name__}: {error}). Mend or reinstall its package."
        ) from error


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
