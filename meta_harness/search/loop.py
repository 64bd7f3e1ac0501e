"""The outer loop of Meta-Harness (Lee et al. 2026): ask for proposals, score them, and at the end verify."""

from meta_harness.proposers.external import AwaitingProposals
from meta_harness.records.errors import CapReached
from meta_harness.records.result import Result
from meta_harness.search.iteration import Iteration
from meta_harness.search.steps import Search, SearchOver


async def run_search(search: Search) -> Result | None:
    """Run a sweep to its verdict. Return None if it has to wait for an external proposer.

    Every step reads where the sweep stands from its folder, so a sweep is resumed by running this again.
    """
    if result := await search.final_result():
        return result
    try:
        async with search.in_flight as in_flight:
            while True:
                # Iterations overlap. With proposer.parallel=1, this waits until the last one has been told.
                await in_flight.wait_for_room(search.has_to_wait)
                iteration = await search.ask()  # It raises SearchOver when a rule for stopping applies.
                in_flight.start(iteration, _propose_and_tell(search, iteration))
    except (SearchOver, CapReached) as reason:
        return await search.finish(ended_by=str(reason))
    except AwaitingProposals:
        return None


async def _propose_and_tell(search: Search, iteration: Iteration) -> None:
    proposals = await search.propose(iteration)
    await search.tell(proposals, iteration)
