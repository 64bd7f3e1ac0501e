"""Reads image files, and converts them to files that every provider takes."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from meta_harness.runtime.images import media_type_of

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 8000
"""In pixels. Claude refuses a longer one."""
MOST_BYTES = 3_750_000
"""Claude refuses over 5 MB of base64."""
MOST_PIXELS = 80_000_000
"""A larger image is not unpacked."""
READABLE = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
PLAIN_MODES = ("RGB", "L")
TECHNICAL = frozenset(
    {"jfif", "jfif_version", "jfif_unit", "jfif_density", "dpi", "progressive", "progression"}
    | {"adobe", "adobe_transform", "gamma", "srgb", "chromaticity", "aspect", "interlace"}
)
"""Metadata that says nothing about what an image shows. Any other may hold a title or a file's name."""
ENDINGS = (b"IEND\xaeB`\x82", b"\xff\xd9")
"""A PNG and a JPEG file end with these, unless something was appended."""
JPEG_QUALITY = 92


class UnreadableImage(ValueError):
    """The message completes a sentence that begins with the image's name, as in "is not an image"."""


@contextmanager
def _opened(data: bytes) -> Iterator["Image"]:
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(data), formats=READABLE) as image:
            if image.width * image.height > MOST_PIXELS:
                raise PIL.Image.DecompressionBombError
            yield image
    except UnreadableImage:
        raise
    except PIL.Image.DecompressionBombError:
        raise UnreadableImage(f"has over {MOST_PIXELS // 10**6} million pixels") from None
    except PIL.UnidentifiedImageError:
        raise UnreadableImage("is not a PNG, JPEG, GIF, WebP, BMP, TIFF or AVIF image") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableImage(f"is damaged ({error})") from None


def size_of(data: bytes) -> tuple[int, int]:
    """Return the width and the height, from the file's header."""
    with _opened(data) as image:
        return image.size


def blank_image() -> bytes:
    """Return a small PNG file, to try whether a model takes images."""
    import PIL.Image

    PIL.Image.new("RGB", (64, 64), "white").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def require_sendable(data: bytes) -> None:
    """Check an image that a harness made. Raises UnreadableImage."""
    if not media_type_of(data):
        raise UnreadableImage("is not a PNG, JPEG, GIF or WebP file")
    size_of(data)


def cleaned(data: bytes) -> bytes:
    """Return a user's image as a PNG or JPEG file that is upright, opaque, small enough and without metadata.

    A file that is all that already is kept as it is. Raises UnreadableImage.
    """
    with _opened(data) as image:
        # A camera's JPEG may hold a preview as a second frame.
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
            raise UnreadableImage("has several pages or frames, which need a file each")
        image.load()
        is_plain = image.mode in PLAIN_MODES and TECHNICAL.issuperset(image.info) and data.endswith(ENDINGS)
        has_other_segments = any(name not in ("APP0", "APP14") for name, _ in getattr(image, "applist", ()))
        if is_plain and not has_other_segments and _fits(image, data, LONGEST_SIDE, MOST_BYTES):
            return data
        return _encoded(image, LONGEST_SIDE, MOST_BYTES)


def fitted(data: bytes, longest_side: int, most_bytes: int) -> bytes:
    """Return the image as a PNG or JPEG file within these limits. Raises UnreadableImage."""
    with _opened(data) as image:
        if _fits(image, data, longest_side, most_bytes):
            return data
        return _encoded(image, longest_side, most_bytes)


def _fits(image: "Image", data: bytes, longest_side: int, most_bytes: int) -> bool:
    return image.format in ("PNG", "JPEG") and max(image.size) <= longest_side and len(data) <= most_bytes


def _encoded(image: "Image", longest_side: int, most_bytes: int) -> bytes:
    """A photograph stays a JPEG. Anything else becomes a PNG, unless that is too large."""
    kind = "JPEG" if image.format in ("JPEG", "MPO") else "PNG"
    picture = _plain(image)
    while True:
        picture.thumbnail((longest_side, longest_side))
        picture.save(file := io.BytesIO(), kind, quality=JPEG_QUALITY)
        if file.tell() <= most_bytes or longest_side == 1:
            return file.getvalue()
        if kind == "JPEG":
            longest_side = max(int(0.95 * max(picture.size) * math.sqrt(most_bytes / file.tell())), 1)
        kind = "JPEG"


def _plain(image: "Image") -> "Image":
    """Return the pixels as a viewer shows them: upright, and on white where they are transparent."""
    import PIL.Image
    import PIL.ImageOps

    picture = PIL.ImageOps.exif_transpose(image)
    if picture.mode.startswith(("I", "F")):
        picture = _with_eight_bits(picture)
    if picture.has_transparency_data:
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    picture = picture.convert("L" if picture.mode in ("1", "L") else "RGB")
    picture.info = {}
    return picture


def _with_eight_bits(image: "Image") -> "Image":
    """Spread the range of a deep grey image over 256 levels. Pillow would make all above 255 white."""
    grey = image.convert("F")
    darkest, lightest = (float(str(level)) for level in grey.getextrema())
    scale = 255 / ((lightest - darkest) or 1)
    return grey.point(lambda level: level * scale - darkest * scale).convert("L")
