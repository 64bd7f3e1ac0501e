"""An image as the page gets it: scaled down, in a data URL."""

import io

from meta_harness.report.page.cache import Document
from meta_harness.runtime.images import as_base64, media_type_of

PREVIEW_PIXELS, LARGE_PIXELS = 400, 2000
SMALL_BYTES = 4000
"""A file up to this size is shown as it is, since a JPEG of it would be no smaller."""


def pixels_for(count: int) -> int:
    """Return the longest side that each of so many images may have in a report."""
    return 1000 if count <= 30 else PREVIEW_PIXELS if count <= 200 else 200


def image_document(data: bytes, pixels: int) -> Document:
    """The URL is None for a file that is no readable image."""
    from PIL import Image  # Most sweeps have no image, and Pillow is slow to import.

    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
            if len(data) > SMALL_BYTES:
                image.thumbnail((pixels, pixels))
                white = Image.new("RGBA", image.size, "white")
                Image.alpha_composite(white, image.convert("RGBA")).convert("RGB").save(
                    smaller := io.BytesIO(), "JPEG", quality=75
                )
                data = min(data, smaller.getvalue(), key=len)
    except (OSError, ValueError, Image.DecompressionBombError):
        return {"url": None}
    return {"url": f"data:{media_type_of(data)};base64,{as_base64(data)}"}
