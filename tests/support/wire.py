"""Writes a scripted reply in the format that the request came in."""

import base64
import json
import re
import struct
import zlib
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

MODEL_IN_PATH = re.compile(r"/models?/([^/]+)(?:/invoke|:(?:rawP|streamRawP)redict)(-with-response-stream)?$")
"""Bedrock and Vertex AI take the Messages format at such paths."""


def decode(path, headers, content):
    """A request's body, with what a cloud's client has moved into the path."""
    if "urlencoded" in headers.get("content-type", ""):
        return dict(parse_qsl(content.decode()))
    body = json.loads(content or "{}")
    if found := MODEL_IN_PATH.search(path):
        return {"model": unquote(found[1]), "stream": bool(found[2]), **body}
    return body


def format_of(path):
    return (
        "messages" if MODEL_IN_PATH.search(path) else path.rpartition("/")[2].replace("completions", "chat")
    )


def text_of(content):
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content") or content.get("output") or "")
    return content or ""


class SentImage(NamedTuple):
    data: bytes
    media_type: str
    part: dict
    role: str


def images_in(content, role="user"):
    if isinstance(content, list):
        return [image for part in content for image in images_in(part, role)]
    if not isinstance(content, dict):
        return []
    if content.get("type") == "image":
        source = content["source"]
        return [
            SentImage(base64.b64decode(source["data"], validate=True), source["media_type"], content, role)
        ]
    if url := content.get("image_url"):
        kind, data = re.fullmatch(
            r"data:(.*?);base64,(.*)", url if isinstance(url, str) else url["url"]
        ).groups()
        return [SentImage(base64.b64decode(data, validate=True), kind, content, role)]
    return images_in(content.get("content") or content.get("output"), content.get("role", role))


def encode(seen, say, number):
    """The content type and the body."""
    if seen.path.endswith("/embeddings"):
        return "application/json", json.dumps(_embeddings(seen.body["input"])).encode()
    counts = {"input_tokens": len(seen.prompt) // 4 + 1, "output_tokens": len(say.text) // 4 + 1}
    calls = [(f"call_{number}_{index}", name, arguments) for index, (name, arguments) in enumerate(say.calls)]
    build = {"messages": _message, "chat": _chat, "responses": _response}[format_of(seen.path)]
    body = {"id": f"reply_{number}", "model": seen.body["model"], **build(say, calls, counts | say.usage)}
    say.edit(body)
    if not seen.body.get("stream"):
        return "application/json", json.dumps(body).encode()
    events = list(_message_events(body))
    if say.error:
        events[-2:] = [{"type": "error", "error": say.error}]
    if seen.path.endswith("-with-response-stream"):
        return "application/vnd.amazon.eventstream", b"".join(map(_aws_frame, events))
    return "text/event-stream", "".join(
        f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events
    ).encode()


def _aws_frame(event):
    """One event in the binary encoding of AWS's streams."""
    if error := event.get("error"):
        names, payload = (
            {":message-type": "exception", ":exception-type": error["type"]},
            {"message": error["message"]},
        )
    else:
        names = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in names.items()
    )
    content = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(head) + len(content), len(head))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + head + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def _embeddings(given):
    """Counts of words, so that texts which share words are near each other."""
    texts, rows = [given] if isinstance(given, str) else given, []
    for index, text in enumerate(texts):
        places = [zlib.crc32(word.encode()) % 64 for word in re.findall(r"\w+", text.lower())]
        rows.append({"index": index, "embedding": [float(places.count(place)) for place in range(64)]})
    return {"object": "list", "data": rows, "usage": {"prompt_tokens": sum(map(len, texts)) // 4 + 1}}


def _message(say, calls, usage):
    blocks = [{"type": "thinking", "thinking": say.thinking, "signature": "signed"}] if say.thinking else []
    blocks += [{"type": "text", "text": say.text}] if say.text else []
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in calls]
    stop = say.stop or ("tool_use" if calls else "end_turn")
    return {"type": "message", "role": "assistant", "content": blocks, "stop_reason": stop, "usage": usage}


def _message_events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": message["usage"],
    }
    yield {"type": "message_stop"}


def _chat(say, calls, usage):
    message = {"role": "assistant", "content": say.text, "reasoning_content": say.thinking}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
            for id, name, given in calls
        ]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": say.stop or ("tool_calls" if calls else "stop"),
    }
    counts = {"prompt_tokens": usage["input_tokens"], "completion_tokens": usage["output_tokens"]}
    return {"object": "chat.completion", "created": 0, "choices": [choice], "usage": counts}


def _response(say, calls, usage):
    output = [{"type": "reasoning", "id": "r", "summary": [], "encrypted_content": say.thinking}] * bool(
        say.thinking
    )
    for phase, text in {"commentary": say.commentary, "final_answer": say.text}.items():
        part = {"type": "output_text", "text": text, "annotations": []}
        message = {"type": "message", "id": "m", "role": "assistant", "content": [part]}
        if text:
            output.append({**message, "phase": phase} if say.commentary else message)
    output += [
        {"type": "custom_tool_call", "call_id": id, "name": name, "input": given}
        if isinstance(given, str)
        else {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
        for id, name, given in calls
    ]
    return {"object": "response", "status": "completed", "output": output, "usage": usage}
