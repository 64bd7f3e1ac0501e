"""Replaces typographic variants of a character with its plain form."""

import unicodedata
from functools import cache

_VARIANTS = {
    "-": "‐‑‒–−﹣",
    "'": "‘’‚‛ʼ‹›",
    '"': "“”„‟«»「」『』〝〞",
    ",": "،٬",
    ";": "؛",
    ".": "。｡।۔٫",
    "%": "٪",
    " ": "\xa0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
}
_INVISIBLE = "\xad\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u2060\u2066\u2067\u2068\u2069\ufe0f\ufeff"
_WITHOUT_INVISIBLE = str.maketrans("", "", _INVISIBLE)
_LONGEST_NORMALIZED = 500
"""Normalizing takes quadratic time on a flood of combining marks."""
_FULL_WIDTH_OFFSET = 0xFEE0
_END_OF_DIGITS = 0x20000


def plain(text: str) -> str:
    """The text with ASCII digits, dashes, quotes and spaces, and without invisible characters.

    Unicode's NFKC would go too far: it turns 2² into 22.
    """
    return same_length_plain(text).translate(_WITHOUT_INVISIBLE)


def composed(text: str) -> str:
    """The text with each accent joined to its letter, as in Unicode's NFC. A very long text is left as it is."""
    return unicodedata.normalize("NFC", text) if len(text) <= _LONGEST_NORMALIZED else text


def same_length_plain(text: str) -> str:
    """Like `plain`, but one character for one, so that a position in the result holds for the text."""
    return text if text.isascii() else text.translate(_replacements())


@cache
def _replacements() -> dict[int, str]:
    table = {code + _FULL_WIDTH_OFFSET: chr(code) for code in range(0x21, 0x7F)}
    table |= {ord(variant): usual for usual, variants in _VARIANTS.items() for variant in variants}
    digits = filter(str.isdecimal, map(chr, range(_END_OF_DIGITS)))
    return table | {ord(digit): str(unicodedata.decimal(digit)) for digit in digits}
