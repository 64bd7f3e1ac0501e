"""What a judge costs is in the ledger but in no candidate's figures, so it is estimated apart."""

from statistics import fmean

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_events
from meta_harness.evaluation.guesses import judged, typical_grading
from meta_harness.models.prices import Prices
from meta_harness.records.calls import Spend, Usage
from meta_harness.records.events import Replied
from meta_harness.records.task import Split, Task

BYTES_PER_TOKEN = 5


class JudgingCosts:
    """Goes by the costliest calls so far, one for each search item: no candidate has cost more than those."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._settings = archive.manifest.settings
        self._measured: dict[str, tuple[int, Usage]] = {}

    def on(self, split: Split) -> Spend:
        """For one candidate, in all trials."""
        if not (model := self._settings.judge_on(split)):
            return Spend()
        prices, tasks = Prices(model), judged(self._archive.tasks)
        costs = (prices.cost(self._usage(task)) * len(task.splits[split]) for task in tasks)
        return sum(costs, Spend()) * self._settings.trials

    def reservation(self) -> Spend:
        """What has to be free for the last held-out grade to be asked for."""
        if not (model := self._settings.judge_on("heldout")):
            return Spend()
        prompt = max(self._usage(task).input_tokens for task in judged(self._archive.tasks))
        return Prices(model).at_most(prompt * BYTES_PER_TOKEN, model.max_tokens)

    def _usage(self, task: Task) -> Usage:
        name = task.spec.name
        trace = self._archive.judge_trace(name)
        size = trace.stat().st_size if trace.exists() else 0
        # Read again only once it has grown by a tenth, or a long sweep would spend its time here.
        if name not in self._measured or size > 1.1 * self._measured[name][0]:
            usages = sorted((e.reply.usage for e in read_events(trace, Replied)), key=lambda u: -u.tokens)
            costliest = usages[: len(task.splits["search"])] or [typical_grading(task)]
            self._measured[name] = (
                size,
                Usage(
                    input_tokens=round(fmean(usage.input_tokens for usage in costliest)),
                    output_tokens=round(fmean(usage.output_tokens for usage in costliest)),
                ),
            )
        return self._measured[name][1]
