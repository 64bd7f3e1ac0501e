"""The proposer that shows a model one parent with its failures, and applies the edits in its reply."""

import asyncio
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from meta_harness.archive.narrative import clipped
from meta_harness.archive.reader import Archive
from meta_harness.archive.search_results import item_scores
from meta_harness.proposers.base import (
    Assignment,
    is_affordable,
    refusal,
    require_affordable,
    until_limit,
)
from meta_harness.proposers.brief import render, split_brief, template
from meta_harness.proposers.digest.failures import failures_of, failures_text
from meta_harness.proposers.digest.ideas import standing
from meta_harness.proposers.digest.source import source_listing
from meta_harness.proposers.reflect.edits import proposal_from
from meta_harness.records.calls import Message, Reply, Request
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import InputError, Rejected
from meta_harness.records.settings import Settings
from meta_harness.workers.executor import gather_all

LONGEST_SOURCE, SHORT_EVIDENCE, MOST_GROUPS = 60_000, 1500, 4


@dataclass(frozen=True)
class Target:
    """What one proposal is to improve."""

    parent: Candidate
    failure: str
    """The title of one of the parent's groups of failures. It is empty if there are none to show."""
    is_to_save: bool = False
    """Whether the parent's score is good enough, so that its cost is what has to improve."""

    def __str__(self) -> str:
        if self.is_to_save:
            return f"Make {self.parent.id} cheaper."
        return f"Improve {self.parent.id}" + (f" where {self.failure}." if self.failure else ".")


class Reflect:
    needs_view = False
    brief_template = "reflect"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def check(self, starting: Sequence[Proposal]) -> None:
        """Any starting harness will do."""

    def own_focus(self, archive: Archive, seen: Sequence[Candidate], iteration: int) -> str:
        return " ".join(map(str, self._targets(archive, seen, iteration)))

    async def propose(self, assignment: Assignment) -> None:
        targets = self._targets(assignment.archive, assignment.ranked, assignment.iteration)
        first = next(self._requests(assignment, targets[0], 1))
        # The calls go one after another if their worst cases together would pass `proposer.usd`.
        slots = asyncio.Semaphore(len(targets) if is_affordable(assignment, first, len(targets)) else 1)

        async def propose_one(place: int, target: Target) -> None:
            async with slots:
                await self._propose(assignment, target, place)

        assignment.progress.working(assignment.label, 0, len(targets))
        with until_limit(assignment):
            await gather_all(propose_one(place, target) for place, target in enumerate(targets, 1))

    def _targets(self, archive: Archive, seen: Sequence[Candidate], iteration: int) -> list[Target]:
        """Successive proposals take a parent's largest groups of failures in turn, so that they differ."""
        count, rng = self._settings.proposals, random.Random(f"{self._settings.seed}/{iteration}")
        targets = []
        for turn, parent in enumerate(
            draw_parents(archive, archive.ranked(seen), count, rng), (iteration - 1) * count
        ):
            if archive.goal.is_good_enough(parent):
                targets.append(Target(parent, "", is_to_save=True))
                continue
            groups = failures_of(archive, parent).groups[:MOST_GROUPS]
            targets.append(Target(parent, groups[turn % len(groups)].title if groups else ""))
        return targets

    async def _propose(self, assignment: Assignment, target: Target, place: int) -> None:
        reply = await self._ask(assignment, target, place)
        proposal = proposal_from(reply.text, target.parent.id, assignment.archive.harness(target.parent))
        if reply.stop_reason == "max_tokens":
            proposal = replace(
                proposal, files={}, problem="the reply was cut off at proposer.model.max_tokens"
            )
        # Two replies may choose one name, and a resume has to give each the same name again.
        name = f"{proposal.name[:40]}-{place}" if self._settings.proposals > 1 else proposal.name
        # If the prompt has changed since an interruption, as after an upgrade, the earlier draft stands.
        with suppress(InputError):
            assignment.hand_in(replace(proposal, name=name))

    async def _ask(self, assignment: Assignment, target: Target, place: int) -> Reply:
        assert assignment.meter
        for request in self._requests(assignment, target, place):
            require_affordable(assignment, request)
            try:
                return await assignment.recorder.call(assignment.meter, request, branch=str(place))
            except Rejected as error:
                rejection = error
                if not rejection.too_long:
                    break
        raise refusal(rejection)

    def _requests(self, assignment: Assignment, target: Target, place: int) -> Iterator[Request]:
        """Yield the whole request, and then a shorter one for a model with a small context."""
        archive, parent = assignment.archive, target.parent
        system, this_iteration = split_brief(assignment.brief)
        evidence = failures_text(archive, parent) or (archive.summary(parent) or b"").decode(errors="replace")
        for opening, shown in ((this_iteration, evidence), ("", clipped(evidence, SHORT_EVIDENCE))):
            prompt = render(
                template("reflect_parent"),
                parent=parent.id,
                standing=standing(archive, parent),
                saves=archive.goal.saves,
                is_to_save=target.is_to_save,
                listing=source_listing(archive.harness(parent), LONGEST_SOURCE),
                evidence=shown,
                failure=target.failure,
                place=place,
                proposals=self._settings.proposals,
            )
            yield Request(
                messages=(Message(role="user", content=f"{opening}\n{prompt}".strip()),), system=system
            )


def draw_parents(
    archive: Archive, ranked: Sequence[Candidate], count: int, rng: random.Random
) -> list[Candidate]:
    """Choose among the candidates that are best on some item, as GEPA does (Agrawal et al. 2025).

    `ranked` is best first. Where `feedback=` hides single items, parents come from the frontier instead.
    """
    scored = [c for c in ranked if c.status == "scored" and c.lead != "lost"]
    oriented = archive.item_direction.oriented
    scores = {c.id: {n: oriented(score) for n, score in item_scores(archive, c).items()} for c in scored}
    weights = _weights_to_save(archive, scored) if archive.goal.saves else items_led(scores)
    if not weights:
        weights = {c.id: 1 for c in archive.frontier(scored) or scored}
        weights[scored[0].id] = len(weights)
    by_id = {candidate.id: candidate for candidate in scored}
    return [by_id[name] for name in rng.choices(list(weights), list(weights.values()), k=count)]


def _weights_to_save(archive: Archive, scored: Sequence[Candidate]) -> dict[str, int]:
    """Half of the draws go to the leader, and the rest to the frontier, where a cheap candidate may be mended."""
    others = {c.id: 1 for c in archive.frontier(scored) if c.id != scored[0].id}
    return {scored[0].id: max(len(others), 1), **others}


def items_led(scores: Mapping[str, Mapping[int, float]]) -> dict[str, int]:
    """Count the items on which each candidate is best. `scores` has the best candidate first.

    A candidate is left out if better ones are as good on all of its items. Items on which all tie do not count.
    """
    leaders = []
    for item in {item for own in scores.values() for item in own}:
        on_item = {name: own[item] for name, own in scores.items() if item in own}
        if (best := max(on_item.values())) > min(on_item.values()):
            leaders.append({name for name, score in on_item.items() if score == best})
    for name in reversed(list(scores)):
        if {name} not in leaders:
            for names in leaders:
                names.discard(name)
    counts = Counter(name for names in leaders for name in names)
    return {name: counts[name] for name in scores if counts[name]}
