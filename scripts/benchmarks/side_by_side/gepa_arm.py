"""GEPA's `optimize_anything` as an arm.

GEPA decides what to propose and what to score. A sweep only runs each harness and makes each call, so that the
sandbox, the scorer and the counting of calls are the same as in the other arms.
"""

import asyncio
from collections.abc import Coroutine, Sequence
from itertools import count, groupby
from operator import itemgetter
from typing import Any

from meta_harness.archive.narrative import as_text
from meta_harness.archive.trace import read_attempts
from meta_harness.evaluation.evaluation import Evaluation
from meta_harness.evaluation.session import Session
from meta_harness.proposers.brief import write_with_shared_blocks
from meta_harness.records.base import Files, digest
from meta_harness.records.calls import Message, Request
from meta_harness.records.errors import Outage
from meta_harness.records.task import Item
from meta_harness.workers.executor import gather_all

OBJECTIVE = (
    "Improve this harness, the Python code around a fixed language model ({model}), so that its mean score on "
    "unseen items is as high as possible."
)
BACKGROUND = """{% for condition in conditions %}
{{ condition }}
{% endfor %}

{{ shared.task }}
{{ shared.harness }}
{{ shared.forbidden }}
You have no tools. The component is the whole of harness.py.
"""
"""What `reflect` is told about the task, the interface of a harness and the rules."""

Outcome = tuple[float, dict[str, object]]
"""An item's score, and what GEPA calls its side information."""


class GepaArm:
    """GEPA reads the search items, as our proposers do, and picks its winner on the select items, as a sweep does."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._archive = session.archive
        (self._task,) = session.archive.tasks
        self._items = {item.id: item for items in self._task.splits.values() for item in items}
        self._loop = asyncio.get_running_loop()
        self._proposals = count(1)
        self._tokens: dict[tuple[str, str], int] = {}
        """By a harness's source and an item's id."""

    async def winner(self) -> Files:
        """Return the best harness on the select items, of those within `winner.max_tokens`."""
        result = await asyncio.to_thread(self._optimize)
        sources = [source for candidate in result.candidates for source in candidate.values()]
        scores = dict(zip(sources, result.val_aggregate_scores, strict=True))
        return _files(max(filter(self._is_within_ceiling, sources), key=scores.__getitem__))

    def _optimize(self) -> Any:
        from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, optimize_anything

        settings, splits = self._session.settings, self._task.splits
        (start,) = self._archive.candidates()
        engine = EngineConfig(max_candidate_proposals=settings.iterations * settings.proposals)
        return optimize_anything(
            self._archive.harness(start)["harness.py"].decode(),
            batch_evaluator=lambda pairs: self._wait_for(self._evaluate(pairs)),
            dataset=[item.id for item in splits["search"]],
            valset=[item.id for item in splits["select"]],
            objective=OBJECTIVE.format(model=settings.model.name),
            background=write_with_shared_blocks(self._archive, BACKGROUND),
            config=GEPAConfig(
                engine=engine,
                reflection=ReflectionConfig(reflection_lm=lambda text: self._wait_for(self._propose(text))),
            ),
        )

    def _wait_for(self, work: Coroutine[Any, Any, Any]) -> Any:
        """GEPA runs in a thread of its own, and the sweep in the event loop."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _propose(self, prompt: str) -> str:
        number, session = next(self._proposals), self._session
        request = Request(messages=(Message(role="user", content=prompt),))
        with session.recorder(self._archive.transcript(number), f"iteration-{number}") as recorder:
            reply = await recorder.call(session.clients.get("proposer.model"), request)
        return reply.text

    async def _evaluate(self, pairs: Sequence[tuple[str, str]]) -> list[Outcome]:
        outcomes = []
        for source, own in groupby(pairs, itemgetter(0)):
            outcomes += await self._score(source, [self._items[item] for _, item in own])
        return outcomes

    async def _score(self, source: str, items: Sequence[Item]) -> list[Outcome]:
        """A harness keeps one trace, so an item that it has run before costs nothing."""
        trace = self._archive.tryout_trace(digest(source)[:16])
        evaluation = Evaluation(self._session.evaluator, self._task, _files(source), trace)
        try:
            scores = await gather_all(evaluation.score(item, 0) for item in items)
        finally:
            await evaluation.close()
        if evaluation.unscored:
            raise Outage(evaluation.unscored[0].reason)
        attempts, outcomes = read_attempts(trace), []
        for item, scored in zip(items, scores, strict=True):
            self._tokens[source, item.id] = scored.used.tokens
            side_information = {
                "Input": item.input,
                "Answer": scored.answer,
                "Expected": scored.target,
                "Score": scored.score,
                "Feedback": scored.feedback,
                "Tokens": scored.used.tokens,
                "Trace": as_text([e for e in attempts[item.id, 0] if e.event not in ("start", "score")]),
            }
            outcomes.append((scored.score, side_information))
        return outcomes

    def _is_within_ceiling(self, source: str) -> bool:
        ceiling, items = self._session.settings.winner.max_tokens, self._task.splits["select"]
        return not ceiling or sum(self._tokens[source, item.id] for item in items) <= ceiling * len(items)


def _files(source: str) -> Files:
    return {"harness.py": source.encode()}
