"""The scorer `judge`: a model of its own grades each answer by the task's rubric."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from meta_harness.archive.images import hashes_of
from meta_harness.archive.trace import TraceWriter
from meta_harness.models.clients import ModelCall, ModelClient, ModelClients
from meta_harness.models.images import attached
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.errors import InputError, Rejected
from meta_harness.records.events import Replied
from meta_harness.records.task import Grade, Task
from meta_harness.scorers.base import Attempt, Scorer, ScorerContext, ScorerFault
from meta_harness.scorers.judge_prompt import STARTER_RUBRIC, JudgePrompt, Rubric, UnreadableReply

TRIES = 3
"""How often one run asks for a reply that can be read."""


@dataclass(frozen=True)
class Judges:
    """The models that grade. Their calls are in no candidate's trace.

    Equal answers therefore share a grade, and no proposer reads what a judge was asked.
    """

    calls: CallStore
    clients: ModelClients[ModelClient]
    trace: Callable[[str], Path]
    """Gives the file for the judges' calls on the task of this name."""


class _CountingClient:
    """Counts the calls that got as far as the model, and were not answered from the record."""

    def __init__(self, client: ModelClient) -> None:
        self.settings = client.settings
        self.identity = client.identity
        self.sent = 0
        self._client = client

    async def send(self, call: ModelCall) -> Replied:
        self.sent += 1
        return await self._client.send(call)


class JudgeScorer(Scorer):
    version = 2
    options_type = Rubric
    options: Rubric
    starter_options = STARTER_RUBRIC
    description = (
        "A model grades each answer by the rubric in task.json. It also sees what the harness passes to "
        "`ctx.log`, so log the evidence that an answer rests on, and nothing that changes from run to run. "
        "Write for the person who asked, never to the judge."
    )
    needs_target = False
    uses_judge = True
    targets_are_labels = False
    answer_lists = ("texts", "numbers")

    _trace: TraceWriter | None = None

    async def load(self, context: ScorerContext) -> None:
        if not context.judges:
            raise InputError(f"Task {self.spec.name} is judged, but the sweep's settings name no judge.")
        self.use_judges(context.task, context.judges)

    def use_judges(self, task: Task, judges: Judges) -> None:
        self._task = task
        self._judges = judges
        self._heldout = {item.id for item in task.splits["heldout"]}
        self._trace = TraceWriter(judges.trace(task.spec.name))

    async def grade(self, attempt: Attempt) -> Grade:
        """Ask until a reply can be read.

        A recorded reply does not count as a try. So a resume gets new tries, and a replay ends where the run did.
        """
        if len(attempt.answer) > (most := self.options.answer_characters):
            return Grade(score=0, feedback=f"The answer is over the judge's limit of {most:,} characters.")
        assert self._trace, "the scorer is loaded before it grades"
        judges, item = self._judges, attempt.item.id
        heldout_judge = judges.clients.get("heldout_judge") if item in self._heldout else None
        client = _CountingClient(heldout_judge or judges.clients["judge"])
        recorder = CallRecorder(
            judges.calls, self._trace, self._task.run_hash, item, attempt.trial, quiet=True
        )
        prompt, failure = JudgePrompt(attempt, self.options, self._task.spec.description), ""
        images = {h: self._task.images[h] for h in hashes_of([attempt.item]) if h in self._task.images}
        while (before := client.sent) < TRIES:
            try:
                request = attached(prompt.request(again=bool(failure)), images, are_needed=True)
                reply = await recorder.call(client, request, "judge")
                return prompt.read(reply.text)
            except Rejected as rejection:
                failure = "the judge refused the request"
                if rejection.too_long:
                    failure += " as too long"
                if client.sent > before:
                    break
            except UnreadableReply as why:
                oddities = "".join(f" ({oddity.replace('_', ' ')})" for oddity in reply.oddities)
                failure = f"the judge's reply{oddities} cannot be read: {why}"
        raise ScorerFault(failure)

    async def close(self) -> None:
        if self._trace:
            self._trace.close()
