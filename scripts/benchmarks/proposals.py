"""Proposals an hour against GEPA, and what keeping four iterations in flight gains, as ratios in one run.

Run from the repository's root: python -m scripts.benchmarks.proposals. GEPA needs the `bench` extra.

Each contender is a whole process against one loopback server. The models are scripted, so no score is a result.
A proposal's skill is drawn around its parent's, and an item is solved if the skill exceeds the item's difficulty.

GEPA scores a proposal on all items only if it beats its parent on three, so its speed depends on how many do. It
runs twice: with every proposal passing, which is the same work as ours, and with that gate as it is by default.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.lab import harness_source
from tests.support.provider import Provider, Say, Seen

ITEMS, PROPOSALS, IN_FLIGHT, CONCURRENCY = 100, 32, 4, 16
TASK_SECONDS, PROPOSER_SECONDS = 0.2, 5.0
TASK_MODEL, PROPOSER_MODEL = "claude-haiku-5-5", "claude-opus-5-6"
FIRST_SKILL, STEP, SPREAD, LUCK = 0.3, 0.01, 0.05, 0.15

GEPA = f"""
import json, sys, anthropic
from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, optimize_anything
from gepa.strategies.proposal_sampling import PxNSampling
from concurrent.futures import ThreadPoolExecutor

client = anthropic.Anthropic()

def ask(model, prompt):
    messages = [{{"role": "user", "content": prompt}}] if isinstance(prompt, str) else prompt
    return client.messages.create(model=model, max_tokens=4096, messages=messages).content[0].text

class Proposer:
    def __call__(self, prompt):
        return ask("{PROPOSER_MODEL}", prompt)

    def batch_complete(self, prompts):
        with ThreadPoolExecutor({IN_FLIGHT}) as pool:
            return list(pool.map(self, prompts))

class Context:
    def model(self, prompt):
        return type("Reply", (), {{"text": ask("{TASK_MODEL}", prompt)}})

def evaluate(candidate, example):
    module = {{}}
    exec(candidate, module)
    answer = module["Harness"](Context()).solve(example["input"])
    return float(answer == example["target"]), {{"input": example["input"], "answer": answer}}

def rows(split):
    return [json.loads(line) for line in open(f"task/{{split}}.jsonl")]

class AcceptAll:
    def should_accept(self, proposal, state):
        return True

engine = EngineConfig(
    acceptance_criterion=AcceptAll() if sys.argv[1] == "all" else "strict_improvement",
    max_candidate_proposals={PROPOSALS // IN_FLIGHT}, max_workers={CONCURRENCY}, sampling_strategy=PxNSampling(2, 2)
)
optimize_anything(
    open("start/harness.py").read(), evaluator=evaluate, dataset=rows("train"), valset=rows("search"),
    objective="Say ok.", config=GEPAConfig(engine=engine, reflection=ReflectionConfig(reflection_lm=Proposer())),
)
"""


def source(skill: float, number: int) -> str:
    return harness_source(f"return self.ctx.model('skill={skill:.3f} try={number} ' + problem).text")


class Models:
    """The task model, and a proposer that replies in the form that each contender asks for."""

    def __init__(self) -> None:
        self.proposals = 0

    def __call__(self, seen: Seen) -> Say:
        if seen.body["model"] == TASK_MODEL:
            skill, number, item = re.search(r"skill=(\S+) try=(\d+) item (\d+)", seen.prompt).groups()
            difficulty = random.Random(item).random() + random.Random(f"{number}/{item}").gauss(0, LUCK)
            return Say("ok" if float(skill) > difficulty else "no", delay=TASK_SECONDS)
        if seen.body.get("tools") and not seen.turn:
            return Say(calls=[("shell", {"command": "cat archive/candidates.tsv"})], delay=PROPOSER_SECONDS)
        self.proposals += 1
        parent = float(re.search(r"model\('skill=(\S+) ", seen.prompt)[1])
        code = source(parent + random.Random(self.proposals).gauss(STEP, SPREAD), self.proposals)
        if not seen.body.get("tools"):
            return Say(f"```python\n{code}```", delay=PROPOSER_SECONDS)
        write = ("write", {"path": "drafts/next/harness.py", "content": code})
        hand_in = ("hand_in", {"name": "next", "hypothesis": "It is more skilful."})
        return Say(calls=[write, hand_in], delay=PROPOSER_SECONDS)


def write_inputs(folder: Path) -> None:
    definition = "description: Say ok.\ndata: {train: train.jsonl, search: search.jsonl}\n"
    files = {"task/task.yaml": f"{definition}input: input\ntarget: target\n"}
    files["start/harness.py"] = source(FIRST_SKILL, 0)
    for first, split in ((1000, "train"), (2000, "search")):
        rows = ({"input": f"item {number}", "target": "ok"} for number in range(first, first + ITEMS))
        files[f"task/{split}.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def ours(proposer: str, parallel: int) -> list[str]:
    """GEPA has no verdict, so the task has no held-out items, and finalists and controls do not run again."""
    return [
        *("-m", "meta_harness", "run", "task", "--harness", "start"),
        *(f"proposer={proposer}", f"proposer.parallel={parallel}", "proposals=1", f"iterations={PROPOSALS}"),
        *("splits.select=0", "splits.heldout=0", "winner.finalists=1", "controls=false"),
        *(f"model.concurrency={CONCURRENCY}", "budget.usd=1000"),
    ]


def seconds_per_proposal(name: str, arguments: list[str], folder: Path) -> float:
    models = Models()
    with Provider(models) as provider:
        env = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        env |= {"HOME": str(folder), "ANTHROPIC_API_KEY": "unused", "ANTHROPIC_BASE_URL": provider.url}
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True
        )
        elapsed = time.perf_counter() - began
    if done.returncode or models.proposals != PROPOSALS:
        sys.exit(f"{name} made {models.proposals} proposals, and not {PROPOSALS}.\n{done.stderr[-2000:]}")
    calls = sum(seen.body["model"] == TASK_MODEL for seen in provider.answered)
    print(
        f"{name:30}{elapsed:7.1f} s {elapsed / PROPOSALS:6.2f} s a proposal {calls:6} task calls", flush=True
    )
    return elapsed / PROPOSALS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["gepa", "agent"], help="run only one of the two comparisons")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        if only != "agent":
            gepa = seconds_per_proposal("GEPA, scoring every proposal", ["-c", GEPA, "all"], folder)
            gated = seconds_per_proposal("GEPA, with its gate", ["-c", GEPA, "gate"], folder)
            reflect = seconds_per_proposal("reflect, four in flight", ours("reflect", IN_FLIGHT), folder)
            print(
                f"Proposals an hour, reflect against GEPA: {gepa / reflect:.2f} x, or {gated / reflect:.2f} x"
            )
        if only != "gepa":
            one = seconds_per_proposal("agent, one in flight", ours("agent", 1), folder)
            four = seconds_per_proposal("agent, four in flight", ours("agent", IN_FLIGHT), folder)
            print(f"Proposals an hour, four in flight against one: {one / four:.2f} x")


if __name__ == "__main__":
    main()
