"""member(ctx, role) is a function from text to text, and so is each team, so they nest: pipeline(*members),
fan_out(ctx, members, merger), expert_pool(ctx, {name: member}), reviewed(producer, reviewer, rounds=2),
supervised(ctx, {name: member}, rounds=2).

Members that run at once share the item's tools. Where tools change things, give them separate jobs.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from .agent import Agent
from .answers import pick_label, rejects
from .guards import repeat_limit, step_limit
from .prompts import END_WITH_ANSWER, END_WITH_VERDICT, instructions, sections

Member = Callable[[str], str]
MOST_JOBS = 3
_JOB = re.compile(r"^[-*\d. \t]*@([^:*\n]+)\**:[* \t]*(\S.*)", re.M)


def member(ctx: Any, role: str, steps: int = 8) -> Member:
    """An agent with the task's tools. It starts afresh on each request, so branches can share it."""
    system = f"{instructions(ctx.task)}\n\nYou are one member of a team. {role}"
    return lambda request: Agent(ctx, system, ctx.tools, [step_limit(steps), repeat_limit(3)]).ask(request)


def pipeline(*members: Member) -> Member:
    """Each member sees the request, and what the member before it wrote."""

    def team(request: str) -> str:
        work = ""
        for each in members:
            work = each(sections(request=request, work_so_far=work))
        return work

    return team


def fan_out(ctx: Any, members: Sequence[Member], merger: Member) -> Member:
    """The members work at once, unaware of each other, and the merger sees all their reports."""

    def team(request: str) -> str:
        reports = ctx.parallel(partial(each, request) for each in members)
        return merger(sections(request=request, reports=reports))

    return team


def expert_pool(ctx: Any, experts: Mapping[str, Member]) -> Member:
    """The model picks one expert by name. If it names none, the first takes the request."""
    names = list(experts)
    system = f"Do not answer the request. Reply only with the expert who suits it best: {', '.join(names)}."

    def team(request: str) -> str:
        named = pick_label(ctx.model(request, system=system).text, names)
        return experts[named if named in experts else names[0]](request)

    return team


def reviewed(producer: Member, reviewer: Member, rounds: int = 2) -> Member:
    """The producer revises until the reviewer passes its work, at most `rounds` times."""

    def team(request: str) -> str:
        work = producer(request)
        for _ in range(rounds):
            review = reviewer(sections(request=request, work_to_review=work, your_reply=END_WITH_VERDICT))
            if not rejects(review):
                break
            work = producer(sections(request=request, your_earlier_work=work, faults_to_mend=review))
        return work

    return team


def supervised(ctx: Any, members: Mapping[str, Member], rounds: int = 2) -> Member:
    """The model hands out jobs, which run at once, and decides from the reports what comes next."""
    system = (
        f"{instructions(ctx.task)}\n\nYou supervise a team: {', '.join(members)}. To hand out jobs, write up to "
        f"{MOST_JOBS} lines of the form `@name: job`, and wait for the reports. The jobs run at the same time, "
        f"so none may depend on another. {END_WITH_ANSWER}"
    )

    def delegate(request: str, name: str, job: str) -> str:
        if name not in members:
            return f"There is no member named {name}."
        return f"{name} reports: {members[name](sections(background=request, your_job=job))}"

    def team(request: str) -> str:
        supervisor = Agent(ctx, system)
        reply = supervisor.ask(request)
        for rounds_left in reversed(range(rounds)):
            if not (jobs := _JOB.findall(reply)[:MOST_JOBS]):
                break
            reports = ctx.parallel(partial(delegate, request, name, job) for name, job in jobs)
            advice = "Hand out more jobs, or answer." if rounds_left else "No more jobs can run. Answer now."
            reply = supervisor.ask(sections(reports=reports, next=advice))
        return reply

    return team
