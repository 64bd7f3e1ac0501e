"""OpenAI's embeddings format, as clients write it and expect it back."""

from typing import Any

from meta_harness.gateway.screening import only_fields, refuse
from meta_harness.models.openai_embeddings import unpack_vector
from meta_harness.records.base import Json
from meta_harness.records.calls import Message, Reply, Request

READ = ("input",)


def screen(given: Json) -> Json:
    body = only_fields({**given, "encoding_format": None}, ("input", "dimensions"))
    if not (texts := _texts(body)) or not all(map(_is_text_or_tokens, texts)):
        raise refuse("This `input`", "it must be text or tokens, or a list of either")
    return body


def _texts(body: Json) -> list[Any]:
    return [body["input"]] if _is_text_or_tokens(body["input"]) else list(body["input"])


def _is_text_or_tokens(given: Any) -> bool:
    return isinstance(given, str) or (bool(given) and all(isinstance(token, int) for token in given))


def read(body: Json) -> Request:
    return Request(messages=tuple(Message(role="user", content=str(text)) for text in _texts(body)))


def write(reply: Reply, asked: Json) -> Json:
    vectors: Any = reply.wire["vectors"]
    if asked.get("encoding_format") != "base64":
        vectors = map(unpack_vector, vectors)
    return {
        "object": "list",
        "model": asked["model"],
        "data": [
            {"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)
        ],
        "usage": dict.fromkeys(("prompt_tokens", "total_tokens"), reply.usage.input_tokens),
    }
