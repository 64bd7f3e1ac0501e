"""The images of a request: which models take them, what they can cost, and how each format writes them.

A request's text holds tags (see `runtime/images.py`), and `Request.images` holds the files.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from meta_harness.models.image_files import MOST_BYTES, UnreadableImage, fitted, size_of
from meta_harness.models.prompt_cache import text_blocks
from meta_harness.models.services import SERVICES
from meta_harness.records.base import Json
from meta_harness.records.calls import Message, Request, WireFormat
from meta_harness.records.errors import Rejected
from meta_harness.records.settings import ModelSettings
from meta_harness.runtime.images import (
    IMAGE_PARTS,
    TAG,
    as_base64,
    as_data_url,
    hashes_in,
    media_type_of,
    tag_of,
)

LONGEST_SIDE_SENT = 2576
"""Claude scales a longer side down itself, and OpenAI would charge for every pixel."""
MANY_IMAGES, LONGEST_SIDE_OF_MANY = 20, 2000
"""Claude refuses a longer side in a request of more images than this."""
MOST_BYTES_IN_ALL = 14_000_000
"""As base64, this leaves room for text in the 20 MB that Gemini and Bedrock take."""
TEXT_ONLY = re.compile(r"(^|/)(deepseek-r1|gpt-oss|gpt-3\.5|o[13]-mini|o1-preview|gpt-4(-0613|-32k)?$)", re.I)
"""Hosted models that are known to take no images. Any other is found out by its first refusal."""


def takes_images(settings: ModelSettings, provider: object) -> bool:
    """A provider that is not hosted says so with the attribute `takes_images`."""
    if settings.kind in SERVICES:
        # On Azure the name is a deployment's, which says nothing for certain.
        return settings.kind == "azure" or not TEXT_ONLY.search(settings.name)
    return bool(getattr(provider, "takes_images", False))


def attached(request: Request, files: Mapping[str, bytes], *, are_needed: bool) -> Request:
    """Return the request with those of the files that it has tags for. Any other tag is sent as text."""
    if not (images := {found: files[found] for found in _hashes_sent(request) if found in files}):
        return request
    return request.model_copy(update={"images": images, "needs_images": are_needed})


def tagged_text(request: Request, from_message: int = 0) -> str:
    """Return the text in which a tag stands for an image. In the model's own turns it does not."""
    given = (message.content for message in request.messages[from_message:] if message.role != "assistant")
    return "\n".join(["" if from_message else request.system, *given])


def _hashes_sent(request: Request, from_message: int = 0) -> list[str]:
    if not request.wire:
        return hashes_in(tagged_text(request, from_message))
    references: list[Json] = []
    with_image_parts(request.wire.body, references.append)
    return list(map(_hash_in, references))


def _hash_in(reference: Json) -> str:
    content = reference["source"]["data"] if reference["type"] == "image" else reference["image_url"]
    return hashes_in(content if isinstance(content, str) else content["url"])[0]


def images_in(request: Request, from_message: int = 0) -> list[bytes]:
    """Return each image as often as it is sent. Those before `from_message` may be left out."""
    if not request.images:
        return []
    return [request.images[found] for found in _hashes_sent(request, from_message) if found in request.images]


def typical_tokens(image: bytes) -> int:
    """Estimate an image's tokens as Claude counts them: one for each square of 28 pixels, up to a limit."""
    width, height = size_of(image)
    return min(math.ceil(width / 28) * math.ceil(height / 28), 4784)


def most_tokens(image: bytes, model: str) -> int:
    """Return the most tokens that a model of this name can count for an image."""
    width, height = size_of(image)
    if "claude" in model:
        return math.ceil(1.05 * typical_tokens(image)) + 16  # Older models count 750 pixels a token.
    if "gpt-4o-mini" in model:
        return 2833 + 5667 * min(math.ceil(width / 512) * math.ceil(height / 512), 8)
    # Gemini counts up to 2,240 tokens however small the image, and Mistral one for each square of 16 pixels.
    return max(2240, math.ceil(width / 16) * (math.ceil(height / 16) + 1)) + 16


def ready_to_send(request: Request) -> Request:
    """Return a request of `ctx.model` with its images in user messages, and within every provider's limits."""
    sent = images_in(request)
    side = LONGEST_SIDE_OF_MANY if len(sent) > MANY_IMAGES else LONGEST_SIDE_SENT
    try:
        images = {name: _fitted(data, side, MOST_BYTES) for name, data in request.images.items()}
        if sum(map(len, images_in(request.model_copy(update={"images": images})))) > MOST_BYTES_IN_ALL:
            share = min(MOST_BYTES_IN_ALL // len(sent), MOST_BYTES)
            images = {name: _fitted(data, side, share) for name, data in request.images.items()}
    except UnreadableImage as why:
        raise Rejected(f"An image {why}.") from None
    return _in_user_messages(request).model_copy(update={"images": images})


_fitted = lru_cache(64)(fitted)
"""The results are cached, since a harness sends the same examples with each item."""


def _in_user_messages(request: Request) -> Request:
    """Number the images of the system prompt and of tools' results, and show them in the next user message."""
    waiting: list[str] = []
    numbers: dict[str, int] = {}

    def numbered(tag: re.Match[str]) -> str:
        if tag[1] not in request.images:
            return tag[0]
        label = f"[image {numbers.setdefault(tag[1], len(numbers) + 1)}]"
        waiting.append(f"{label} {tag[0]}")
        return label

    system = TAG.sub(numbered, request.system)
    messages: list[Message] = []
    for message in request.messages:
        if message.role == "tool":
            message = message.model_copy(update={"content": TAG.sub(numbered, message.content)})
        elif waiting:
            if message.role == "user":
                message = message.model_copy(update={"content": "\n".join([*waiting, message.content])})
            else:
                messages.append(Message(role="user", content="\n".join(waiting)))
            waiting.clear()
        messages.append(message)
    if waiting:
        messages.append(Message(role="user", content="\n".join(waiting)))
    return request.model_copy(update={"system": system, "messages": tuple(messages)})


def image_reference(kind: WireFormat, image_hash: str) -> Json:
    """Return an image part in a format, with the image's tag in place of its data."""
    if kind == "messages":
        return {"type": "image", "source": {"type": "base64", "data": tag_of(image_hash)}}
    if kind == "chat":
        return {"type": "image_url", "image_url": {"url": tag_of(image_hash)}}
    return {"type": "input_image", "image_url": tag_of(image_hash), "detail": "auto"}


def with_content(part: Json, content: str, **source: str) -> Json:
    """Return an image part with other data or another URL. Its options, such as `detail`, are kept."""
    if part["type"] == "image":
        return {**part, "source": {**part["source"], **source, "data": content}}
    if isinstance(part["image_url"], str):
        return {**part, "image_url": content}
    return {**part, "image_url": {**part["image_url"], "url": content}}


def filled(reference: Json, images: Mapping[str, bytes]) -> Json:
    """Put the data into an image part that has a tag in its place."""
    data = images[_hash_in(reference)]
    if reference["type"] == "image":
        return with_content(reference, as_base64(data), media_type=media_type_of(data))
    return with_content(reference, as_data_url(data))


def text_and_references(text: str, hashes: Iterable[str], kind: WireFormat) -> list[Json]:
    """Cut a text at the tags of these images. Claude refuses a text part that is only white space."""
    known = set(hashes)
    parts: list[Json] = []
    start = 0
    text_kind = "input_text" if kind == "responses" else "text"
    for tag in TAG.finditer(text):
        if tag[1] in known:
            parts += [*text_blocks(text[start : tag.start()], text_kind), image_reference(kind, tag[1])]
            start = tag.end()
    parts += text_blocks(text[start:], text_kind)
    return [part for part in parts if "text" not in part or part["text"].strip()]


def content_with_images(message: Message, request: Request, kind: WireFormat) -> list[Json] | None:
    """Return a message's content as parts, or None if it has no image."""
    if (
        message.role != "user"
        or not request.images
        or request.images.keys().isdisjoint(hashes_in(message.content))
    ):
        return None
    parts = text_and_references(message.content, request.images, kind)
    return [filled(part, request.images) if part["type"] in IMAGE_PARTS else part for part in parts]


def with_image_parts(value: Any, change: Callable[[Json], object]) -> Any:
    """Return a copy of a body in any format with each image part changed."""
    if isinstance(value, list):
        return [with_image_parts(part, change) for part in value]
    if not isinstance(value, dict) or value.get("type") == "tool_use":
        return value
    if value.get("type") in IMAGE_PARTS:
        return change(value)
    nested = ("messages", "input", "content", "output", "source")
    return {name: with_image_parts(part, change) if name in nested else part for name, part in value.items()}
