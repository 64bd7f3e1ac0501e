"""One turn of the proposer with nothing scored yet: a first harness, from a sentence and the train rows."""

from meta_harness.evaluation.evaluation import Evaluation
from meta_harness.evaluation.session import Session
from meta_harness.proposers.base import Proposer, try_command_of
from meta_harness.proposers.brief import template, write_with_shared_blocks
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.base import digest_files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import Outage
from meta_harness.records.iteration import IterationStart
from meta_harness.search.iteration import Iteration
from meta_harness.search.screening import syntax_problem
from meta_harness.workers.executor import Fault

TRAIN_ROWS = 2


async def propose_first(
    session: Session, proposer: Proposer, workspace: Workspace, wish: str
) -> Proposal | str:
    """Return a harness that loads and learns, or else a text that says what is wrong."""
    workspace.prepare()
    can_try = getattr(proposer, "has_try_tool", False)
    brief = write_with_shared_blocks(
        session.archive, template("first"), try_command_of(proposer), wish=wish, can_try=can_try
    )
    start = IterationStart(number=1, seen=tuple(session.archive.candidate_ids()))
    iteration = Iteration(session, start, brief, workspace, score=None)
    async with session.spending():
        with iteration.assignment() as assignment:
            await proposer.propose(assignment)
        handed_in = [
            Proposal(c.name, session.archive.harness(c), c.hypothesis) for c in iteration.candidates()
        ]
        if not (drafts := handed_in or workspace.proposals(1)):
            return "it wrote none"
        draft = drafts[0]
        problem = draft.problem or syntax_problem(draft.files) or await _fault(session, draft)
        return problem or draft


async def _fault(session: Session, draft: Proposal) -> str | None:
    (task,) = session.archive.tasks
    trace = session.archive.tryout_trace(digest_files(draft.files)[:16])
    evaluation = Evaluation(
        session.evaluator, task, draft.files, trace, train=task.splits["train"][:TRAIN_ROWS]
    )
    try:
        obstacle = await evaluation.learned(0)
    finally:
        await evaluation.close()
    if obstacle and not isinstance(obstacle, Fault):
        raise Outage(obstacle.reason)
    return f"its draft could not load and learn: {obstacle}" if obstacle else None
