"""The host's half of `ctx.model`, and of a harness's requests through the gateway."""

from pydantic import ValidationError

from meta_harness.models.clients import ModelClient, ModelClients
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.base import Json
from meta_harness.records.calls import HarnessRequest, Request
from meta_harness.records.errors import Rejected
from meta_harness.workers.executor import GaveUp


async def answer_harness(
    recorder: CallRecorder, clients: ModelClients[ModelClient], message: Json, *, starting: bool = False
) -> Json:
    if message.get("op") == "gave_up":
        raise GaveUp("the harness stopped waiting for the provider's reply; give it a longer timeout")
    if message.get("op") == "http":
        from meta_harness.gateway.service import Gateway

        return await Gateway(
            recorder,
            clients["model"],
            policy="harness",
            embedding=clients.get("embedding"),
            starting=starting,
        ).answer(message)
    return await _ask_model(recorder, clients["model"], message)


async def _ask_model(recorder: CallRecorder, client: ModelClient, message: Json) -> Json:
    """What the harness did wrong comes back as an error for it to raise. The world's faults are raised here."""
    try:
        request = Request(**dict(HarnessRequest.model_validate(message.get("request"))))
        reply = await recorder.call(client, request, str(message.get("branch", "")))
    except ValidationError as error:
        first = error.errors()[0]
        return {"error": f"ctx.model: {'.'.join(map(str, first['loc']))}: {first['msg']}"}
    except Rejected as rejection:
        return {"error": str(rejection)}
    turn = reply.message.model_dump(exclude_defaults=True)
    return {"message": turn, "stop_reason": reply.stop_reason, "usage": reply.usage.model_dump()}
