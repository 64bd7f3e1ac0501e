"""Everything between a request for a model's reply and the provider that gives it.

    CallRecorder (recorder.py)  names the call, writes it to the trace, and reuses a recorded reply
    MeteredClient (meter.py)    the `ModelClient` (clients.py) that keeps to the budget (ledger.py) and retries
    Provider (base.py)          makes one attempt: anthropic.py, openai.py, local.py or a plug-in

Start at `CallRecorder.call`. A new provider is one class like those, and one entry in Hydra's `model` group.
"""

__all__ = [
    "anthropic",
    "base",
    "clients",
    "endpoint",
    "ledger",
    "meter",
    "openai_formats",
    "prices",
    "recorder",
]
