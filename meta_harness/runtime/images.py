"""`Image`, as a harness has it, and the tags that stand for images in text.

An image is named by a hash of its file. In an item's input, a prompt or a trace it is a tag, `<image HASH>`, and the
host puts the image in the tag's place when it sends a request. So a harness that only handles text still shows the
model the images of its problem and of its examples.
"""

import base64
import io
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .messages import Host, ImageRequest, Json

HASH_DIGITS = 24
TAG = re.compile(rf"<image ([0-9a-f]{{{HASH_DIGITS}}})>")
SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
IMAGE_PARTS = ("image", "image_url", "input_image")
"""The `type` of an image in a message, in the formats of Anthropic and OpenAI."""
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
TEXT_PARTS = ("text", "input_text", "output_text")


def hash_of(data: bytes) -> str:
    import hashlib  # It loads OpenSSL, which would slow the start of every worker, and few need it.

    return hashlib.sha256(data).hexdigest()[:HASH_DIGITS]


def tag_of(image_hash: str) -> str:
    return f"<image {image_hash}>"


def hashes_in(text: str) -> list[str]:
    """Return the hash in each of the text's tags, in order."""
    return TAG.findall(text)


def problem_with(tags: Iterable[str], text: str) -> str:
    """Return an item's input: the tags of its images, each on a line, and then its text."""
    return "\n".join(filter(None, [*tags, text]))


def without_tags(text: str, hashes: Collection[str]) -> str:
    return TAG.sub(lambda tag: "" if tag[1] in hashes else tag[0], text)


def media_type_of(data: bytes) -> str:
    """Return the media type of a PNG, JPEG, GIF or WebP file, and nothing for any other."""
    return next((kind for kind, start in SIGNATURES.items() if re.match(start, data, re.DOTALL)), "")


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def as_data_url(data: bytes) -> str:
    return f"data:{media_type_of(data)};base64,{as_base64(data)}"


def from_data_url(url: str) -> bytes:
    if not url.startswith("data:"):
        raise ValueError("an image given by address or id is not fetched. Send its content instead")
    return base64.b64decode(url.partition(",")[2])


def data_in(part: Mapping[str, Any]) -> bytes:
    """Return the file that one of `IMAGE_PARTS` holds. Raises ValueError if it only has an address."""
    if "data" in (source := part.get("source") or {}):
        return base64.b64decode(source["data"])
    url = part.get("image_url") or ""
    return from_data_url(url if isinstance(url, str) else url.get("url", ""))


@dataclass(frozen=True)
class Image:
    """An image of an item or an example. As text, such as in an f-string, it is its tag."""

    hash: str
    _host: Host = field(repr=False, compare=False)

    @property
    def data(self) -> bytes:
        """The PNG or JPEG file. It is fetched from the host each time, so examples take no memory."""
        answer = self._host.ask(ImageRequest(self.hash))
        if "error" in answer:
            raise LookupError(answer["error"])
        return base64.b64decode(answer["data"])

    @property
    def media_type(self) -> str:
        return media_type_of(self.data)

    @property
    def base64(self) -> str:
        return as_base64(self.data)

    @property
    def data_url(self) -> str:
        return as_data_url(self.data)

    def __str__(self) -> str:
        return tag_of(self.hash)

    def __deepcopy__(self, memo: object) -> "Image":
        return self


def file_of(image: Any) -> bytes:
    """Return the file of an image that is given as bytes, as a path or as a Pillow image."""
    if isinstance(image, bytes | bytearray):
        return bytes(image)
    if isinstance(image, str | os.PathLike):
        with open(image, "rb") as file:
            return file.read()
    if not hasattr(image, "save"):
        raise TypeError(f"An image is bytes, a path or a Pillow image, not {type(image).__name__}.")
    if image.mode not in PNG_MODES:
        image = image.convert("RGB")
    image.save(written := io.BytesIO(), "PNG")
    return written.getvalue()


def as_list(images: Any) -> list[Any]:
    """Accept one image where a list of them is expected."""
    is_one = isinstance(images, str | bytes | bytearray) or not isinstance(images, Iterable)
    return [images] if is_one else list(images)


class ImageTagger:
    """Turns the images of one call of `ctx.model` into tags, and collects the files that the host lacks."""

    def __init__(self) -> None:
        self.uploads: dict[str, str] = {}
        """The harness's own images in base64, by hash."""

    def in_message(self, message: Mapping[str, Any]) -> Json:
        """Return the message with text as its content. It may have come with a list of parts, or `images`."""
        plain = dict(message)
        images = as_list(plain.pop("images", ()))
        if blocks := plain.get("blocks"):
            images += [block for block in blocks if block.get("type") in IMAGE_PARTS]
            plain["blocks"] = [block for block in blocks if block.get("type") not in IMAGE_PARTS]
        content = plain.get("content")
        if images or isinstance(content, list | tuple):
            parts = content if isinstance(content, list | tuple) else [content or ""]
            tags = [tag_of(self._hash_of(image)) for image in images]
            plain["content"] = "\n".join([*tags, *map(self._text_of, parts)])
        return plain

    def place(self, messages: list[Json], images: Any, own: Sequence[Image]) -> None:
        """Change the messages so that they show `images` in place of the item's `own`. None stands for those.

        An image whose tag is in the prompt stays there. Others go at the start of the last user message.
        """
        wanted = [self._hash_of(image) for image in (own if images is None else as_list(images))]
        texts = [message for message in messages if isinstance(message.get("content"), str)]
        tagged = {found for message in texts for found in hashes_in(message["content"])}
        wants_none = images is not None and not wanted
        unwanted = tagged if wants_none else {image.hash for image in own}.difference(wanted)
        if unwanted:
            for message in texts:
                message["content"] = without_tags(message["content"], unwanted)
        if tagged.issuperset(wanted):
            return
        last = next((message for message in reversed(texts) if message["role"] == "user"), None)
        if not last:
            raise ValueError("images need a user message to go in")
        # Those that this message has already move too, so that all come in the order of the list.
        last["content"] = without_tags(last["content"], wanted)
        elsewhere = {found for message in texts for found in hashes_in(message["content"])}
        tags = [tag_of(image_hash) for image_hash in wanted if image_hash not in elsewhere]
        last["content"] = "\n".join([*tags, last["content"]])

    def _text_of(self, part: Any) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, Mapping) and part.get("type") in TEXT_PARTS:
            return str(part["text"])
        if isinstance(part, Mapping) and part.get("type") not in IMAGE_PARTS:
            raise ValueError(f"a message can hold text and images, but no {part.get('type')!r}")
        return tag_of(self._hash_of(part))

    def _hash_of(self, image: Any) -> str:
        if isinstance(image, Image):
            return image.hash
        data = data_in(image) if isinstance(image, Mapping) else file_of(image)
        image_hash = hash_of(data)
        self.uploads[image_hash] = as_base64(data)
        return image_hash
