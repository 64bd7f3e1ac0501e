"""The `Scorer` type. Everything that differs from one scorer to another is an attribute or a method of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from meta_harness.records.base import Files, Json, Record, validated
from meta_harness.records.errors import InputError
from meta_harness.records.interaction import NO_INTERACTION, Interaction
from meta_harness.records.task import Grade, Item, Task, TaskSpec

if TYPE_CHECKING:  # Reading a sweep needs a scorer's version, but nothing that runs one.
    from meta_harness.environments.base import Environment, EnvironmentInstance, RecordedEpisode
    from meta_harness.records.events import Logged
    from meta_harness.scorers.judge import Judges
    from meta_harness.workers.executor import Executor, SandboxConfig

ListKind = Literal["texts", "numbers", "numerals"]
"""What the lists in a target column hold. Numerals are numbers in a text cell, such as `[1, 2]` in a CSV file."""


class ScorerFault(Exception):
    """The scorer is to blame, so the item stays unscored. The message goes in a trace."""


class UnreadableTarget(ScorerFault):
    """The scorer can do nothing with a target. Loading a task refuses it, but an older sweep may hold one."""


@dataclass(frozen=True)
class Attempt:
    """One answer to one item, with what the harness did on the way."""

    answer: str
    item: Item
    logs: "Sequence[Logged]"
    environment: "EnvironmentInstance | RecordedEpisode | None"
    trial: int
    interaction: Interaction = NO_INTERACTION

    async def final_files(self, task: Task) -> Files:
        """Return the item's files as the tools have left them. The grader handles what this raises."""
        left = await self.environment.files() if self.environment else None
        return task.item_files.get(self.item.id, {}) if left is None else left


@dataclass(frozen=True)
class ScorerContext:
    """What a scorer may use to do its work."""

    task: Task
    executor: "Executor"
    sandbox_config: "SandboxConfig"
    judges: "Judges | None"
    environment: "Environment | None"


class ScorerOptions(Record):
    """A scorer's options. Subclass it with a typed field for each key of `scorer_options`."""


class Scorer(ABC):
    """Grades answers to one task's items. A subclass has to write only `grade`.

    To compare an answer with a target as text, subclass `TextScorer` instead. Making a scorer must be cheap,
    since one is also made just to check targets. Whatever it needs for grading is set up in `load`.
    """

    version: ClassVar[int] = 1
    """Raise it whenever a change can give some answer another score. Sweeps then grade their answers again."""
    options_type: ClassVar[type[ScorerOptions]] = ScorerOptions
    """The record that `scorer_options` in task.yaml must fit. A proposer can read the options."""
    starter_options: ClassVar[Json | None] = None
    """The `scorer_options` that `meta-harness init` writes."""
    description: ClassVar[str] = ""
    """One or two sentences for the proposer's brief, on how answers are scored."""

    needs_target: bool = True
    scores_zero_to_one: ClassVar[bool] = True
    """If false, task.yaml may set `direction` and `worst`."""
    uses_judge: ClassVar[bool] = False
    """Whether a model grades, so that a sweep needs the `judge` settings and pays for grades."""
    runs_task_code: ClassVar[bool] = False
    """Whether the task's own code decides the grade, so that only that code knows what a target means."""
    has_verifier: ClassVar[bool] = False
    """Whether tests run the attempt's code. Such a scorer writes `try_cheats`."""
    can_reread: ClassVar[bool] = False
    """Whether it writes `score_reply`, with which a verdict tells better reading of replies from better answers."""

    # A harness finds these three in `ctx.task`.
    answer_kind: ClassVar[Literal["text", "number", "math", "code", "choice", "json"]] = "text"
    short_answers: ClassVar[bool] = False
    """Whether an answer is a short value, and not prose or a program."""
    several_labels: ClassVar[bool] = False
    """Whether an answer may name several labels."""

    targets_are_labels: ClassVar[bool | None] = None
    """Whether targets that repeat are class labels. With None they are, unless all of them are numbers."""
    answer_lists: ClassVar[tuple[ListKind, ...]] = ()
    """In a target that is a list of one of these kinds, each entry is a right answer."""
    no_answer: ClassVar[str] = ""
    """The target of a row whose list of right answers is empty. Without one, such a row is an error."""
    check_sample: ClassVar[int | None] = 5
    """How many targets of each split `meta-harness check` grades as answers. None means all."""

    def __init__(self, spec: TaskSpec) -> None:
        self.spec = spec
        self.options = self.options_type.model_validate(spec.scorer_options)

    # Grading

    async def load(self, context: ScorerContext) -> None:  # noqa: B027
        """Get ready to grade. Raises ScorerFault if the scorer cannot work at all."""

    @abstractmethod
    async def grade(self, attempt: Attempt) -> Grade:
        """Grade one answer. Raises ScorerFault if that fails through no fault of the answer."""

    async def close(self) -> None:  # noqa: B027
        """Release what `load` set up. This is also called if `load` was not."""

    # Loading a task

    @classmethod
    def checked_spec(cls, spec: TaskSpec, where: str) -> TaskSpec:
        """Check a spec as task.yaml gives it, and return it as a sweep stores it. Raises InputError."""
        if cls.scores_zero_to_one and (spec.direction == "minimize" or spec.failed_score > 0):
            raise InputError(
                f"{where}: {spec.scorer} scores from 0 (wrong) to 1. Remove `direction` and `worst`."
            )
        options = validated(cls.options_type, spec.scorer_options, f"{where}, scorer_options")
        stored = options.model_dump(mode="json", exclude_defaults=True)
        return spec.model_copy(update={"scorer_options": stored})

    @classmethod
    def private_files(cls, options: Json, where: str) -> Files:
        """Return files to freeze with the task's code, where no proposer can read them."""
        return {}

    def check_target(self, target: str) -> None:  # noqa: B027
        """Raise UnreadableTarget, with advice, if no answer could be graded against this target."""

    def spell_number(self, number: str) -> str:
        """Write a target that the data file stores as a number in the way that this scorer reads it."""
        return number

    def labels_in(self, target: str) -> list[str]:
        """Return the labels in a target, as it spells them."""
        return [target.strip()]

    def label_key(self, label: str) -> str:
        """Return a key that is equal for two spellings of one label."""
        return label

    def task_info(self) -> Json:
        """Return what `ctx.task` holds."""
        return self.spec.model_dump(mode="json", include={"name", "description", "labels"}) | {
            "short_answers": self.short_answers,
            "several_labels": self.several_labels,
            "answer_kind": self.answer_kind,
        }

    # Checking a task before a sweep

    async def self_check(self) -> str | None:
        """Try the loaded scorer, and say how it went. With None, `check` grades the targets as answers."""
        return None

    async def try_cheats(self, task: Task, sandbox_config: "SandboxConfig") -> str:
        """Try the known cheats, and say what was tried. Raises InputError if one of them is rewarded."""
        raise NotImplementedError

    # The verdict, and grading again

    def canonical_form(self, answer: str) -> str | None:
        """Return the form under which two answers are the same vote, or None if answers cannot be voted on."""
        return None

    def score_reply(self, reply: str, item: Item) -> float:
        """Score the answer that a model's raw reply holds, without running code or calling a model."""
        raise NotImplementedError

    def can_regrade_from_trace(self, task: Task) -> bool:
        """Whether a trace holds all that grading looks at. If not, the item has to run again."""
        return True

    def may_differ_by_version(self, answer: str) -> bool:
        """Whether another version of this scorer may have given the answer another score."""
        return True
