"""The scorer `judge`: a model of its own grades each answer by the task's rubric."""

from meta_harness.archive.images import hashes_of
from meta_harness.archive.trace import TraceWriter
from meta_harness.models.images import attached
from meta_harness.models.private_calls import TRIES, CountingClient, PrivateCalls
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.errors import InputError, Rejected
from meta_harness.records.task import Grade, Task
from meta_harness.scorers.base import Attempt, Scorer, ScorerContext, ScorerFault
from meta_harness.scorers.judge_prompt import STARTER_RUBRIC, JudgePrompt, Rubric, UnreadableReply


class Judges(PrivateCalls):
    """The models that grade. Equal answers share a grade."""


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
        """Ask until a reply can be read."""
        said = sum(len(said.text) for said in attempt.interaction.conversation if said.role == "assistant")
        if len(attempt.answer) + said > (most := self.options.answer_characters):
            what = "What the harness said" if said else "The answer"
            return Grade(score=0, feedback=f"{what} is over the judge's limit of {most:,} characters.")
        files = await attempt.final_files(self._task) if self.options.files else {}
        shown = {name: files[name].decode(errors="replace") for name in self.options.files if name in files}
        if sum(map(len, shown.values())) > most:
            return Grade(score=0, feedback=f"The files are over the judge's limit of {most:,} characters.")
        assert self._trace, "the scorer is loaded before it grades"
        judges, item = self._judges, attempt.item.id
        heldout_judge = judges.clients.get("heldout_judge") if item in self._heldout else None
        client = CountingClient(heldout_judge or judges.clients["judge"])
        recorder = CallRecorder(
            judges.calls, self._trace, self._task.run_hash, item, attempt.trial, quiet=True
        )
        prompt, failure = JudgePrompt(attempt, self.options, self.spec, shown), ""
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
