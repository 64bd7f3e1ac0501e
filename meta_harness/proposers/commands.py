"""What a proposer can ask the host to do during an iteration, by the agent's tools or an assistant's scripts."""

import asyncio
from dataclasses import replace

from meta_harness.archive.proposals import as_candidates
from meta_harness.archive.view import shows_traces
from meta_harness.proposers import inspecting
from meta_harness.proposers.base import Assignment
from meta_harness.proposers.tries import parent_of, save_traces
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted

HANDED_IN = "Handed in"
"""The answer to a draft that was taken starts with this."""


class ProposerCommands:
    """Each command raises InputError with a message for the model. None shows a candidate that it may not see."""

    def __init__(self, assignment: Assignment) -> None:
        self.handed_in: set[str] = set()
        """The names of the drafts."""
        self._own: list[Candidate] = []
        self._assignment = assignment
        self._archive = assignment.archive
        self.shows_traces = shows_traces(self._archive)
        self._seen = sorted(assignment.ranked, key=lambda candidate: candidate.number)

    @property
    def is_complete(self) -> bool:
        return len(self.handed_in) >= self._archive.manifest.settings.proposals

    async def show_item(self, candidate: str, items: tuple[str, ...]) -> str:
        return await asyncio.to_thread(inspecting.show_item, self._archive, self._seen, candidate, items)

    async def compare_candidates(self, first: str, second: str) -> str:
        return await asyncio.to_thread(
            inspecting.compare_candidates, self._archive, self._seen, first, second
        )

    async def try_draft(self, draft: Proposal, count: int, parent: str = "") -> str:
        if parent:
            draft = replace(draft, parents=(inspecting.find_among(self._archive, self._seen, parent).id,))
        against = parent_of(self._archive, self._seen, draft)
        report = await self._assignment.try_draft(
            replace(draft, parents=(against.id,) if against else ()), count
        )
        outputs = self._assignment.workspace.outputs
        return report + await asyncio.to_thread(save_traces, self._archive, draft, count, against, outputs)

    async def hand_in(self, draft: Proposal, hypothesis: str = "", parents: tuple[str, ...] = ()) -> str:
        """`hypothesis` and `parents` replace those in proposal.md. A draft that is refused uses up no place."""
        iteration = self._assignment.iteration
        known = [*self._seen, *(c for c in self._own if c.name != draft.name)]
        ids = tuple(inspecting.find_among(self._archive, known, parent).id for parent in parents)
        draft = replace(
            draft, hypothesis=hypothesis.strip() or draft.hypothesis, parents=ids or draft.parents
        )
        if problem := await self._assignment.check_draft(draft) or self._problem(draft, known):
            raise InputError(f"Not handed in. {problem}")
        earlier = {c.name for c in self._archive.candidates() if c.iteration == iteration and not c.tuned}
        candidate = self._assignment.hand_in(draft)
        if draft.name not in self.handed_in:
            self._own.append(candidate)
            self.handed_in.add(draft.name)
        if draft.name not in earlier:
            # It is past any replay, so drafts from before an interruption that it has not repeated count too.
            self.handed_in |= earlier
        left = self._archive.manifest.settings.proposals - len(self.handed_in)
        rest = f"Hand in {counted(left, 'more draft')}." if left > 0 else "That ends this iteration."
        return f"{HANDED_IN} as {candidate.id}. {rest}"

    def _problem(self, draft: Proposal, known: list[Candidate]) -> str:
        fingerprint = as_candidates([draft], [], self._assignment.iteration)[0].fingerprint
        for other in known:
            # The cause of a refusal may have been a comment, which a fingerprint ignores.
            if other.fingerprint == fingerprint and (other.items or not other.reason):
                return f"It is the same code as {other.id}."
        return "" if draft.hypothesis else "State its hypothesis."

    def news(self) -> str:
        """Return a text to append to a command's answer."""
        news = self._assignment.news()
        return f"\n\n[Meanwhile, so that you do not repeat it:\n{news}]" if news else ""
