"""Lets code that was written for a provider's own API run in the sandbox, on the one metered path.

    client --> GatewaySocket --> GatewayServer --> Gateway --> CallRecorder --> MeteredClient --> provider

`GatewaySocket` is the only address that a sandboxed process can connect to. `VARIABLES` point
the SDKs at it, with a key that opens nothing. `server.GatewayServer` speaks HTTP on those connections, and
makes each request a JSON message. `service.Gateway` answers such a message for one item. A harness's
messages reach it through `Job.answer`, like those of `ctx.model`. Any other program is served like this:

    gateway = Gateway(scope, Frozen(meter, meter.settings), policy="proposer")
    async with serving(gateway) as served:                 # from .reception
        grants = Grants(cwd, read, write, env={**VARIABLES}, door=served.door)
        process = sandbox.spawn(argv, grants)
        try:
            await served.until(asyncio.to_thread(process.popen.wait))
        finally:
            process.kill()

`until` raises what a call raised (Outage, ProviderDown, CapReached, NotRecorded). The client is never
told, and is left waiting, so that its own retries cannot carry on regardless. Only the client's own faults
reach it, as HTTP 400 or 404; they are in the trace and in `gateway.refusals`.

Under the policy `harness`, the frozen model answers whatever model is named. Under `proposer`, another
name is refused, and `max_tokens` is held to the settings'.

A request goes on in its own format: Messages to Anthropic, Chat Completions and Responses to OpenAI and its
like. `messages.py`, `chat.py`, `responses.py` and `embeddings.py` each list what may be in one, and refuse
the rest. The trace gets a readable form. A stream is played to the client once the whole reply is recorded.
"""

from meta_harness.sandbox.gateway_socket import URL

KEY = "no-key-enters-the-sandbox"
VARIABLES = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": KEY,
    "OPENAI_BASE_URL": f"{URL}/v1",
    "OPENAI_API_KEY": KEY,
    # LangChain, LlamaIndex and LiteLLM read these.
    "ANTHROPIC_API_URL": URL,
    "ANTHROPIC_API_BASE": URL,
    "OPENAI_API_BASE": f"{URL}/v1",
}
