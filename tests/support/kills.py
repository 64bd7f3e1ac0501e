"""Kills a sweep at random moments, and compares it with one that ran unbroken."""

import json
import re
import time
from collections import Counter

from meta_harness import Sweep
from tests.support.lab import asking, harness_source, knows_when_told, with_proposer
from tests.support.provider import Say

LEARN = "self.ctx.model('lesson ' + examples[0].input)"


def agent(seen):
    """Several turns, with a shell result that is never the same twice."""
    number = int(re.search(r"This is iteration (\d+)", seen.prompt)[1])
    words = ["think " * number + "carefully", f"guess a good deal, for the time number {number}"]
    drafts = [
        ("write", {"path": f"drafts/d{n}/harness.py", "content": harness_source(asking(w), learn=LEARN)})
        for n, w in enumerate(words)
    ]
    turns = [
        [("shell", {"command": f"date +%N; echo noted {number} >> notes/notes.md"}), drafts[0]],
        [("try_draft", {"name": "d0", "items": 1}), ("hand_in", {"name": "d0", "hypothesis": "It helps."})],
        [drafts[1]],
    ]
    return Say(calls=turns[seen.turn]) if seen.turn < len(turns) else "Done."


class Kills:
    def __init__(self, lab, iterations, parallel=1):
        self.lab, self.parallel = lab, parallel
        lab.provider.script, lab.provider.latency = with_proposer(agent, knows_when_told), 0.02
        task = lab.task(train=4, search=20, extra="learning: online\nbatch_size: 2")
        start = lab.harness("relay", learn=LEARN)
        self.command = ["run", task, "--harness", start, f"iterations={iterations}", "budget.usd=1000"]
        self.command.append(f"proposer.parallel={parallel}")
        if parallel > 1:
            self.command.append("race=false")  # A race's rivals depend on which iteration ends first.
        self.unbroken = lab.folder / f"unbroken-{parallel}"
        lab.provider.seen = []
        lab.cli(*self.command, "--out", self.unbroken)
        self.calls = len(lab.provider.seen)

    def run(self, name, dice, most):
        """Returns how many kills it took. Each comes after a random number of calls and a random delay."""
        lab, kills, repeated = self.lab, 0, 0
        while True:
            exists = (lab.folder / name).exists()
            arrived, lab.provider.seen = paid_for(lab.folder / name), []
            command = lab.fork(*(["resume", name] if exists else [*self.command, "--out", name]))
            done = command.kill() if kills < most and self._wait(command, dice) else command.finish()
            assert done.returncode in (0, -9), done.stderr
            repeated += sum(
                count - 1 for call, count in paid_for(lab.folder / name).items() if call in arrived
            )
            if done.returncode == 0:
                assert not repeated, "a call was paid for again after its reply had arrived"
                self._compare(lab.folder / name)
                return kills
            kills += 1

    def _compare(self, folder):
        if self.parallel > 1:
            assert outcome_in_any_order(folder) == outcome_in_any_order(self.unbroken)
        else:
            assert outcome(folder) == outcome(self.unbroken)
            assert sum(paid_for(folder).values()) == self.calls

    def _wait(self, command, dice):
        """Wait for a random moment, and return whether the command is still running then."""
        calls = max(0, dice.randrange(-self.calls // 20, self.calls // 3))
        while len(self.lab.provider.seen) < calls and command.is_running:
            time.sleep(0.005)
        return not command.ends_within(dice.uniform(0, 0.3))


def paid_for(folder):
    lines = (line for path in folder.rglob("*.jsonl") for line in path.read_bytes().split(b"\n")[:-1])
    replies = [json.loads(line) for line in lines if line.startswith(b'{"event": "reply"')]
    return Counter(reply["call"] for reply in replies if reply["cost"] and not reply.get("reused"))


def outcome(folder):
    """All but what was spent, which includes the calls that a kill cut off."""
    sweep = Sweep(folder)
    notes = (folder / "proposer/notes.md").read_text()
    return sweep.candidates.to_json(), sweep.result.model_dump(exclude={"spent"}), notes


def outcome_in_any_order(folder):
    """With several iterations in flight, the candidates' numbers and the leads that are checked depend on timing."""
    sweep = Sweep(folder)
    candidates = sweep.candidates.set_index("id")[
        ["iteration", "name", "source", "status", "score", "tokens"]
    ]
    notes = sorted((folder / "proposer/notes.md").read_text().splitlines())
    turns = sum(paid_for(folder / "proposer").values())
    verdict = sweep.result.model_dump(include={"gain", "interval", "verdict"})
    return sorted(candidates.values.tolist()), verdict, notes, turns
