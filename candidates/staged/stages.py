"""The options for each stage. An option changes the Work, and its docstring is what the model chooses by."""

from dataclasses import dataclass, field
from typing import Any

from blocks.agent import Agent
from blocks.answers import majority, read_answer, rejects
from blocks.compaction import Compactor
from blocks.prompts import END_WITH_ANSWER, END_WITH_VERDICT, instructions, sections

SHOTS = 4
VOTES = 3
ATTEMPTS = 2


@dataclass
class Work:
    ctx: Any
    problem: str
    examples: Any
    shots: list = field(default_factory=list)
    method: str = ""
    tools: dict = field(default_factory=dict)
    plan: str = ""
    room: dict = field(default_factory=dict)
    attempts: list = field(default_factory=list)
    fault: str = ""
    done: bool = False

    @property
    def answer(self):
        return read_answer(self.attempts[-1], self.ctx.task)

    def ask(self, role, **parts):
        system = f"{instructions(self.ctx.task)}\n\n{role}"
        agent = Agent(self.ctx, system, self.tools, compactor=Compactor(self.ctx, **self.room))
        return agent.ask(sections(examples=self.shots, problem=self.problem, **parts))

    def attempt(self):
        return self.ask(f"{self.method} {END_WITH_ANSWER}", plan=self.plan, fault_in_last_attempt=self.fault)


def no_examples(work):
    """Show no examples."""


def nearest(work):
    """Show the most similar solved examples."""
    work.shots = [f"{e.input} -> {e.target}" for e in work.examples.nearest(work.problem, SHOTS)]


def direct(work):
    """Answer without explaining."""
    work.method = "Do not explain."


def stepwise(work):
    """Reason step by step."""
    work.method = "Reason step by step."


def all_tools(work):
    """Offer the task's tools."""
    work.tools = work.ctx.tools


def no_tools(work):
    """Offer no tools."""


def no_plan(work):
    """Start at once."""


def outline(work):
    """Write a plan first, for work of many steps."""
    catalogue = [f"{tool.name}: {tool.description}" for tool in work.tools.values()]
    prompt = sections(task=instructions(work.ctx.task), problem=work.problem, tools=catalogue)
    work.plan = work.ctx.model(prompt, system="Write a short numbered plan. Do not carry it out.").text


def roomy(work):
    """Keep long tool results in view."""


def tight(work):
    """Clip tool results hard, and compact early."""
    work.room = {"result_characters": 2_000, "history_characters": 20_000}


def once(work):
    """Make one attempt."""
    work.attempts.append(work.attempt())


def vote(work):
    """Make several attempts at once and take the most common answer. Not for tools that change things."""
    attempts = work.ctx.parallel([work.attempt] * VOTES)
    answers = [read_answer(attempt, work.ctx.task) for attempt in attempts]
    work.attempts.append(attempts[answers.index(majority(answers))])


def trust(work):
    """Accept the attempt unchecked."""


def review(work):
    """Have the attempt checked, where a slip is likely."""
    verdict = work.ask(
        f"Check the attempt, and change nothing. {END_WITH_VERDICT}", attempt=work.attempts[-1]
    )
    work.fault = verdict if rejects(verdict) else ""


def retry(work):
    """Try again if the check found a fault."""
    work.done = not work.fault or len(work.attempts) >= ATTEMPTS


def stop(work):
    """Keep the first attempt."""
    work.done = True


def by_name(*options):
    return {option.__name__: option for option in options}


OPTIONS = {
    "history": by_name(no_examples, nearest),
    "prompt": by_name(direct, stepwise),
    "tools": by_name(all_tools, no_tools),
    "plan": by_name(no_plan, outline),
    "context": by_name(roomy, tight),
    "act": by_name(once, vote),
    "judge": by_name(trust, review),
    "decide": by_name(retry, stop),
}
