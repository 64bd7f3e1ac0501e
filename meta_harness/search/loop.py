"""The outer loop of Meta-Harness (Lee et al. 2026): ask for proposals, score them, and at the end verify."""

from meta_harness.proposers.external import AwaitingProposals
from meta_harness.records.errors import CapReached
from meta_harness.records.result import Result
from meta_harness.search.steps import Search, SearchOver


async def run_search(search: Search) -> Result | None:
    """Run a sweep to its verdict. Return None if it has to wait for an external proposer.

    Every step reads where the sweep stands from its folder, so a sweep is resumed by running this again.
    """
    if result := await search.final_result():
        return result
    try:
        while True:
            brief = await search.ask()
            proposals = await search.propose(brief)
            await search.tell(proposals)
    except (SearchOver, CapReached) as reason:
        return await search.finish(ended_by=str(reason))
    except AwaitingProposals:
        return None
