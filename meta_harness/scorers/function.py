"""The scorer for `file.py:function`: a Python function in the task's own code, which runs in a sandbox."""

import posixpath
from base64 import b64encode

from meta_harness.blocks.thinking import without_thinking
from meta_harness.records.base import Files, Json
from meta_harness.records.errors import InputError
from meta_harness.records.task import Grade, TaskSpec
from meta_harness.runtime.messages import FilesRequest
from meta_harness.scorers.base import Attempt, Scorer, ScorerContext, ScorerFault
from meta_harness.workers.executor import (
    Answerer,
    Executor,
    Fault,
    Job,
    JobAnswer,
    JobLimit,
    JobRequest,
    refuse_request,
)
from meta_harness.workers.program import Program
from meta_harness.workers.quota import OverQuota


class _LeftTooMuch(Exception):
    """Carries a fault of the harness past the handling of the scorer's own."""


class FunctionScorer(Scorer):
    version = 2
    """The function itself is frozen in the sweep, so this is the version of what it is given as the answer."""
    needs_target = False
    runs_task_code = True

    _function: "SandboxedFunction | None" = None

    @classmethod
    def checked_spec(cls, spec: TaskSpec, where: str) -> TaskSpec:
        if spec.scorer_options:
            raise InputError(f"{where}: scorer_options are for built-in scorers. Put yours in {spec.scorer}.")
        return spec.model_copy(update={"scorer": posixpath.normpath(spec.scorer)})

    async def load(self, context: ScorerContext) -> None:
        self._task = context.task
        self._function = SandboxedFunction(context.executor, context.task.code, self.spec.scorer)
        await self._function.load()

    async def grade(self, attempt: Attempt) -> Grade:
        assert self._function, "the scorer is loaded before it grades"
        item = attempt.item
        shown: Json = {
            "id": item.id,
            "input": item.input,
            "target": item.target,
            "row": item.row,
            "accepted": list(item.accepted),
            "logs": [{**entry.data, "name": entry.name} for entry in attempt.logs],
            "user": item.user,
            **attempt.interaction.as_json(),
        }

        async def send_files(request: JobRequest) -> JobAnswer:
            if not isinstance(request, FilesRequest):
                return await refuse_request(request)
            try:
                files = await attempt.final_files(self._task)
            except OverQuota as fault:
                raise _LeftTooMuch(fault) from None
            return {"files": {name: b64encode(content).decode() for name, content in files.items()}}

        try:
            return await self._function.call(attempt.answer, shown, answer_request=send_files)
        except _LeftTooMuch as left:
            raise left.args[0] from None
        except Fault as fault:
            raise ScorerFault(explain(fault)) from None

    async def close(self) -> None:
        if self._function:
            await self._function.close()

    def may_differ_by_version(self, answer: str) -> bool:
        """The versions differ only in whether the function is shown the model's thinking."""
        return without_thinking(answer) != answer


class SandboxedFunction:
    """A function `score(answer, item)` in a sandbox of its own. Each call gets a fresh process."""

    def __init__(self, executor: Executor, code: Files, function: str) -> None:
        self._program = Program(executor, code, hash_seed=0)
        self._function = function

    async def load(self) -> None:
        job = Job("scorer", {"function": self._function}, seed=0, limit="learn")
        try:
            await self._program.prepare(job, lambda: job)
        except Fault as fault:
            await self._program.close()
            raise ScorerFault(explain(fault)) from None

    async def call(
        self, answer: str, item: Json, limit: JobLimit = "item", answer_request: Answerer = refuse_request
    ) -> Grade:
        """Call the function. `limit` names the time limit that applies. Raises Fault."""
        return Grade(
            **await self._program.run(
                lambda: Job(
                    "score", {"answer": answer, "item": item}, seed=0, limit=limit, answer=answer_request
                )
            )
        )

    async def close(self) -> None:
        await self._program.close()


def explain(fault: Fault) -> str:
    """Say why and where the function failed. No source is quoted, since a proposer can read the trace."""
    places = [line.strip() for line in fault.event.traceback.splitlines() if line.startswith("  File ")]
    return f"{fault.event.reason} ({places[-1]})" if places else fault.event.reason
