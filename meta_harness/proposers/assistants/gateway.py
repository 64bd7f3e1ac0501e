"""The gateway for one iteration: a program's calls are held to the same limits as the built-in agent's."""

import asyncio
from dataclasses import replace

from meta_harness.archive.trace import whole_requests
from meta_harness.gateway.server import HttpRequest, HttpResponse
from meta_harness.gateway.service import Gateway
from meta_harness.models.clients import ModelClient
from meta_harness.proposers.assistants.history import SentHistory, rewritten
from meta_harness.proposers.assistants.transcript import ALIAS
from meta_harness.proposers.assistants.watch import Watchdog
from meta_harness.proposers.base import Assignment
from meta_harness.proposers.limits import (
    LIMIT_WARNING,
    LimitReached,
    is_near_limit,
    refusal,
    require_affordable,
)
from meta_harness.records.calls import Reply, Request
from meta_harness.records.errors import Rejected


class ProposerGateway(Gateway):
    def __init__(self, assignment: Assignment, most: int, watch: Watchdog) -> None:
        assert assignment.meter
        super().__init__(assignment.recorder, assignment.meter, policy="proposer")
        self._assignment = assignment
        self._most = most
        self._taken = 0
        self._watch = watch
        self._history = SentHistory(whole_requests(assignment.earlier_events).values())
        # Calls in flight together could each fit the allowance, and together pass it.
        self._one_at_a_time = asyncio.Lock()
        self._closed = False

    def close(self) -> None:
        """Calls that still wait their turn are not made."""
        self._closed = True

    async def answer(self, http: HttpRequest) -> HttpResponse:
        root = str(self._assignment.workspace.root)
        with self._watch.waiting():
            answer = await super().answer(replace(http, body=http.body.replace(root, ALIAS)))
        return replace(answer, body=answer.body.replace(ALIAS, root))

    async def ask(self, client: ModelClient, request: Request) -> Reply:
        async with self._one_at_a_time:
            if self._closed or self._taken == self._most:
                raise LimitReached(f"proposer.turns={self._most}")
            request = self._with_limit_warning(self._history.restored(request))
            require_affordable(self._assignment, request)
            self._taken += 1
            self._assignment.progress.working("proposer", self._taken, self._most)
            try:
                return await super().ask(client, request)
            except Rejected as rejection:
                # A program may know how to shorten a conversation. For anything else it would change model.
                if rejection.too_long:
                    raise
                raise refusal(rejection) from None

    def _with_limit_warning(self, request: Request) -> Request:
        late = is_near_limit(self._assignment, request, self._most - self._taken)
        after_tool = request.messages and request.messages[-1].role == "tool"
        if late and after_tool and not self._history.holds(request):
            *before, last = request.messages
            hurried = last.model_copy(update={"content": last.content + LIMIT_WARNING})
            request = rewritten(request, request.system, (*before, hurried))
            self._history.keep(request)
        return request
