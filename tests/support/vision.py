"""What each provider demands of a request's images and counts for them, and a small task of images."""

import base64
import csv
import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from PIL import Image

from tests.support import wire
from tests.support.lab import COLOURS, colour_of

PART_TYPES = {"messages": "image", "chat": "image_url", "responses": "input_image"}


def squares(side, most=math.inf):
    return lambda width, height: min(math.ceil(width / side) * math.ceil(height / side), most)


@dataclass(frozen=True)
class Rules:
    tokens: Callable
    formats: tuple = ("PNG", "JPEG", "WEBP", "GIF")
    most_images: int = 1500
    most_base64: int = 20 << 20
    most_in_request: int = 50 << 20
    longest_side: Callable = lambda count: math.inf

    def broken_by(self, seen):
        if not (images := wire.images_in(seen.messages)):
            return None
        if not self.formats:
            return "Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`"
        if len(images) > self.most_images:
            return f"Too many images: at most {self.most_images} are allowed."
        if len(json.dumps(seen.body)) > self.most_in_request:
            return "Request exceeds the maximum allowed size"
        kind = wire.format_of(seen.path)
        parts = [part for m in seen.messages if isinstance(m.get("content"), list) for part in m["content"]]
        if kind == "messages" and any(not part.get("text", "x").strip() for part in parts):
            return "messages: text content blocks must contain non-whitespace text"
        return next(filter(None, (self._broken_by_one(image, kind, len(images)) for image in images)), None)

    def _broken_by_one(self, sent, kind, count):
        image = Image.open(io.BytesIO(sent.data))
        if sent.part["type"] != PART_TYPES[kind] or (kind == "chat" and "url" not in sent.part["image_url"]):
            return f"Invalid value: {sent.part['type']!r}."
        if sent.role != "user":
            return "Images are only allowed in messages with the role 'user'."
        if image.format not in self.formats or sent.media_type != f"image/{image.format.lower()}":
            return f"Unsupported image, or it does not match the media type {sent.media_type}."
        if len(base64.b64encode(sent.data)) > self.most_base64:
            return f"image exceeds {self.most_base64 >> 20} MB maximum"
        if max(image.size) > self.longest_side(count):
            return "At least one of the image dimensions exceed max allowed size"
        return None

    def tokens_in(self, seen):
        return round(sum(self.tokens(*Image.open(io.BytesIO(data)).size) for data in seen.images))


CLAUDE = Rules(
    squares(28, most=4784),
    most_images=100,
    most_base64=5 << 20,
    most_in_request=32_000_000,
    longest_side=lambda count: 2000 if count > 20 else 8000,
)
CLOUD_CLAUDE = replace(CLAUDE, most_in_request=20_000_000)
GPT = Rules(lambda width, height: 2.46 * squares(32)(width, height))
"""The smallest models count each square this many times."""
AZURE = replace(GPT, most_images=50)
GEMINI = Rules(lambda width, height: 1120, formats=("PNG", "JPEG", "WEBP"), most_in_request=20_000_000)
MISTRAL = Rules(squares(16))
OPEN_SERVER = Rules(squares(28), formats=("PNG", "JPEG"))
TEXT_ONLY = Rules(squares(28), formats=())


def picture(colour="red", size=(40, 30), kind="PNG", **options):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def colour_in(data):
    pixel = Image.open(io.BytesIO(data)).convert("RGB").getpixel((0, 0))
    return COLOURS[pixel.index(max(pixel))]


def sees(seen):
    """A model that names the colour of the last image."""
    return colour_in(seen.images[-1]) if seen.images else "I see no image."


def picture_task(folder, rows=15, extra="", kind="PNG"):
    """Each image has a width of its own, and lies in a folder that is named after its label."""
    folder.mkdir()
    with open(folder / "data.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["photo", "question", "colour"])
        for number in range(rows):
            path = f"photos/{colour_of(number)}/shot-{number}.{kind.lower()}"
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(picture(colour_of(number), (40 + number, 30), kind))
            table.writerow([path, "Which colour is it?", colour_of(number)])
    keys = "description: Name the colour.\ndata: data.csv\nimages: photo\ntarget: colour\n"
    (folder / "task.yaml").write_text(f"{keys}sizes: {{train: 3, search: 3, heldout: 3}}\n{extra}\n")
    return folder
