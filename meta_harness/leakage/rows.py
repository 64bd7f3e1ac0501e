"""The rows that a scan looks for, indexed once."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from meta_harness.leakage.copies import Inputs
from meta_harness.leakage.digests import Digests
from meta_harness.leakage.identifiers import Identifiers
from meta_harness.leakage.letters import fold, squeeze, words
from meta_harness.records.task import Split, Task

ANSWER_CHARACTERS = 100
"""A long answer is recognised by its start."""


class Rows:
    """The distinct items of the wanted splits, numbered, less those that a harness may carry anyway."""

    def __init__(self, tasks: Sequence[Task], wanted: Sequence[Split], permitted: Sequence[Split]) -> None:
        texts = [""]
        for task in tasks:
            texts += (task.spec.description, *task.spec.labels)
            for split in permitted:
                texts += (text for item in task.splits[split] for text in (item.input, *item.right_answers))
        allowed = dict.fromkeys(map(squeeze, dict.fromkeys(texts)))
        distinct = {
            letters: (place, item)
            for place, task in enumerate(tasks)
            for split in wanted
            for item in task.splits[split]
            if (letters := squeeze(item.input)) not in allowed
        }
        self._tasks = [place for place, _ in distinct.values()]
        self.items = [item for _, item in distinct.values()]
        self.inputs = Inputs(list(distinct), list(allowed))
        self.digests = Digests([item.input for item in self.items])
        self.identifiers = Identifiers([item.input for item in self.items], list(dict.fromkeys(texts)))

    def share(self, numbers: Iterable[int]) -> float:
        """The largest share of any one task that these items make up, so a big task hides no small one."""
        sizes, found = Counter(self._tasks), Counter(self._tasks[number] for number in numbers)
        return max((count / sizes[task] for task, count in found.items()), default=0.0)

    def is_main_line(self, number: int, letters: bytes) -> bool:
        """Whether this is the input, or a line of it such as `name: value`, with or without the name.

        A data file holds an input of several columns as separate cells.
        """
        text = self.items[number].input
        lines = {text, *text.splitlines(), *(line.partition(":")[2] for line in text.splitlines())}
        return len(letters) >= len(squeeze(text)) / 4 and letters in map(squeeze, lines)

    @cached_property
    def answers(self) -> list[set[bytes]]:
        """For each item, the ways to write its answer, as `words`. Empty where it has no target."""
        return [set().union(*map(_spellings, item.right_answers)) for item in self.items]


def _spellings(target: str) -> set[bytes]:
    """The target, its last line (a worked solution ends in the answer) and each label of a set."""
    last_line = target.strip().rpartition("\n")[2]
    parts = {target, last_line, last_line.replace(",", ""), *last_line.rpartition(":")[2].split(";")}
    spellings = (words(fold(part[:ANSWER_CHARACTERS])) for part in parts)
    return {spelling for spelling in spellings if spelling.strip()}
