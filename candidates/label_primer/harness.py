"""List the labels, show an example of each likely one, then pairs that look alike but are labelled apart.

Source: the label-primed query of Lee et al. 2026, arXiv 2603.28052.
"""

from blocks.answers import read_answer
from blocks.prompts import as_turns, direct_instructions
from blocks.retrieval import Examples

LABELS_SHOWN = 16
PAIRS = 3


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = Examples()

    def learn(self, examples):
        self.examples.add(examples)

    def solve(self, problem):
        ranked = self.examples.nearest(problem)
        pairs = self.contrastive_pairs(ranked[:PAIRS])
        primer = one_per_label(example for example in ranked if example not in pairs)[:LABELS_SHOWN]
        # The most similar example goes last, next to the problem.
        shots = (pairs + primer)[::-1]
        reply = self.ctx.model(as_turns(shots, problem), system=direct_instructions(self.ctx.task))
        return read_answer(reply.text, self.ctx.task)

    def contrastive_pairs(self, anchors):
        """Each anchor, followed by the example most like it that has another label."""
        pairs = []
        for anchor in anchors:
            unused = [other for other in self.examples.nearest(anchor.input) if other not in anchors + pairs]
            rivals = [other for other in unused if other.target != anchor.target]
            pairs += [anchor, *rivals[:1]]
        return pairs


def one_per_label(examples):
    first = {}
    for example in examples:
        first.setdefault(example.target, example)
    return list(first.values())
