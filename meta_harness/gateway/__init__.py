"""Lets code that was written for a provider's own SDK run in the sandbox, with its calls recorded and metered.

    client --> GatewaySocket --> GatewayServer --> Gateway --> CallRecorder --> MeteredClient --> provider

Start at `service.py`, whose `Gateway` turns one HTTP request into one model call. `server.py` accepts the
connections of sandboxed processes, and `connection.py` speaks HTTP on them. `history.py` keeps the date and
timings from making a repeated request look new.

A request goes on in its own format: Messages to Anthropic, Chat Completions and Responses to OpenAI and its
like. `messages.py`, `chat.py`, `responses.py` and `embeddings.py` each have the same parts. `screen` refuses
whatever is not known to be safe, `read` makes the readable form for the trace (from the fields in `READ`), and
`write` puts a reply into the client's format. `stream` plays that reply as events, once it is recorded whole.
Embeddings are not streamed.
"""

__all__ = ["availability", "history", "responses", "screening", "server", "service"]
