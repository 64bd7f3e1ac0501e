"""A scorer that is a Python function, run in a sandbox of its own with a fresh process for each answer."""

from meta_harness.records.base import Files, Json
from meta_harness.records.task import Grade
from meta_harness.scorers.base import Attempt, ScorerFault
from meta_harness.workers.executor import Executor, Fault, Job
from meta_harness.workers.program import Program


class SandboxedScorer:
    def __init__(self, executor: Executor, code: Files, function: str) -> None:
        self._program = Program(executor, code, hash_seed=0)
        self._function = function

    async def load(self) -> None:
        job = _job("scorer", {"folder": "", "function": self._function}, "learn")
        try:
            await self._program.prepare(job, lambda: job)
        except Fault as fault:
            await self._program.close()
            raise ScorerFault(explain(fault)) from None

    async def grade(self, attempt: Attempt) -> Grade:
        item, logged = attempt.item, [{**entry.data, "name": entry.name} for entry in attempt.logs]
        seen: Json = {"id": item.id, "input": item.input, "target": item.target, "row": item.row}
        seen |= {"accepted": list(item.accepted), "logs": logged}
        try:
            return await self.call(attempt.answer, seen)
        except Fault as fault:
            raise ScorerFault(explain(fault)) from None

    async def call(self, answer: str, item: Json, limit: str = "item") -> Grade:
        """Raises Fault."""
        return Grade(
            **await self._program.run(lambda: _job("score", {"answer": answer, "item": item}, limit))
        )

    async def close(self) -> None:
        await self._program.close()


def _job(method: str, arguments: Json, limit: str) -> Job:
    async def refuse(message: Json) -> Json:
        return {"error": "a scorer cannot call the model"}

    return Job(method, arguments, seed=0, limit=limit, answer=refuse, note=lambda event: None)


def explain(fault: Fault) -> str:
    """Without the traceback's lines of source: the reason goes in a trace, and the scorer is private."""
    places = [line.strip() for line in fault.event.traceback.splitlines() if line.startswith("  File ")]
    return f"{fault.event.reason} ({places[-1]})" if places else fault.event.reason
