"""Everything between a request for a model's reply and the provider that gives it.

    CallRecorder (recorder.py)  names the call, writes it to the trace, and reuses a recorded reply
    MeteredClient (meter.py)    the `ModelClient` (clients.py) that keeps to the budget (ledger.py) and to the
                                account's rate limits (pace.py), and retries
    Provider (base.py)          makes one attempt: local.py, a plug-in, or a `HostedProvider` (hosted.py)

The hosted ones are anthropic.py and openai.py, and bedrock.py, vertex.py and azure.py, which build on those two.
services.py lists their addresses and keys, and failures.py reads their errors. images.py puts images in
the place of their tags.

Start at `CallRecorder.call`. A new provider is one class like those, and one entry in Hydra's `model` group.
"""

__all__ = [
    "accounts",
    "anthropic",
    "base",
    "clients",
    "endpoint",
    "image_access",
    "image_files",
    "images",
    "ledger",
    "meter",
    "openai_chat",
    "openai_embeddings",
    "openai_responses",
    "prices",
    "private_calls",
    "recorder",
    "services",
]
