"""The scorer `command`: a fixed command checks the answer once the harness has finished."""

from meta_harness.environments.registry import environment_class
from meta_harness.environments.rewards import Disqualified, NoReward
from meta_harness.records.base import Files, Json, to_json, validated
from meta_harness.records.errors import InputError
from meta_harness.records.task import Grade, Item, Task, TaskSpec
from meta_harness.scorers.base import Attempt, Scorer, ScorerContext, ScorerFault
from meta_harness.scorers.cheats.command import try_command_cheats
from meta_harness.scorers.verify_command import (
    FEEDBACK_CHARACTERS,
    OPTIONS_FILE,
    CommandOptions,
    VerifyCommand,
)
from meta_harness.workers.executor import SandboxConfig


class CommandScorer(Scorer):
    """Its `CommandOptions` are a private file and not part of the spec, so that no proposer reads the command."""

    version = 2
    description = (
        "A hidden command checks the answer, or the files that the tools have left, and gives the score."
    )
    needs_target = False
    runs_task_code = True
    has_verifier = True
    answer_kind = "code"

    @classmethod
    def checked_spec(cls, spec: TaskSpec, where: str) -> TaskSpec:
        if spec.direction == "minimize" and spec.scorer_options.get("reward") != "file":
            raise InputError(
                f"{where}: a command that succeeds scores 1. Remove `direction`, or set `reward: file`."
            )
        return spec.model_copy(update={"scorer_options": {}})

    @classmethod
    def private_files(cls, options: Json, where: str) -> Files:
        checked = validated(CommandOptions, options, f"{where}, scorer_options")
        return {OPTIONS_FILE: to_json(checked.model_dump(exclude_defaults=True))}

    async def load(self, context: ScorerContext) -> None:
        self._task = context.task
        self._command = VerifyCommand(context.task, context.sandbox_config)

    async def grade(self, attempt: Attempt) -> Grade:
        files = await attempt.final_files(self._task)
        try:
            return await self._command.run(attempt.answer, attempt.item, files)
        except Disqualified as disqualified:
            return disqualified.grade(self.spec)
        except NoReward as missing:
            if await self._works_otherwise(attempt.item):
                feedback = f"This answer broke the verify command, which otherwise works: {missing}."
                return Grade(score=self.spec.failed_score, feedback=feedback)
            if self._command.options.show_output:
                raise ScorerFault(f"{missing}: {missing.output[-FEEDBACK_CHARACTERS:]}") from None
            raise ScorerFault(
                f"{missing}. Set `show_output: true` under scorer_options to see what it prints"
            ) from None

    async def _works_otherwise(self, item: Item) -> bool:
        """Whether the command gives a reward for an empty answer, and for the target if there is one."""
        untouched = self._task.item_files.get(item.id, {})
        try:
            for answer in dict.fromkeys(("", item.target or "")):
                await self._command.run(answer, item, untouched)
        except (NoReward, Disqualified):
            return False
        return True

    async def try_cheats(self, task: Task, sandbox_config: SandboxConfig) -> str:
        return await try_command_cheats(task, sandbox_config)

    def can_regrade_from_trace(self, task: Task) -> bool:
        """A trace does not hold the files that tools have left."""
        return environment_class(task) is None
