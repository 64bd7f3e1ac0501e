"""Rewrites Unicode, Markdown and LaTeX in one notation: LaTeX's commands, without its layout."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from meta_harness.scorers.numbers.vocabulary import FUNCTIONS
from meta_harness.scorers.typography import plain

_SYMBOLS = {
    "×": r"\times ",
    "·": r"\cdot ",
    "⋅": r"\cdot ",
    "÷": r"\div ",
    "±": r"\pm ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "≠": r"\ne ",
    "≈": r"\approx ",
    "∞": r"\infty ",
    "∪": r"\cup ",
    "∩": r"\cap ",
    "∈": r"\in ",
    "∅": r"\emptyset ",
    "√": r"\sqrt ",
    "∛": r"\sqrt[3] ",
    "⁄": "/",
    "∕": "/",
    "、": ", ",
    "—": " -- ",
    "…": "...",
    "〜": "~",
    "‰": r"\permille ",
    "℃": "°C",
    "℉": "°F",
    "°": "°",
    "º": "°",
    "µ": "μ",
    "¢": "¢",
}


def _raised(found: re.Match[str]) -> str:
    return "^{" + plain(unicodedata.normalize("NFKC", found[0])) + "}"


def _lowered(found: re.Match[str]) -> str:
    return "_{" + unicodedata.normalize("NFKC", found[0]) + "}"


def _greek(found: re.Match[str]) -> str:
    return "\\" + unicodedata.name(found[0]).split()[-1].lower().replace("lamda", "lambda") + " "


_Rule = tuple[str, str | Callable[[re.Match[str]], str]]

_BEFORE_WORD = rf"(?!(?:{'|'.join(sorted(FUNCTIONS))}|abc|xyz)(?![a-z]))(?=[a-z]{{3}})"
_UNICODE: tuple[_Rule, ...] = (
    (r"[⁺⁻]?[⁰¹²³⁴-⁹ⁿ]+", _raised),
    (r"[₀-₉]+", _lowered),
    (r"π(?![α-ωά-ώ])|(?<![^\W\d])[α-ω](?![^\W\d])", _greek),
)
_MARKUP: tuple[_Rule, ...] = (
    (r"```[a-z]*\n|`|\"|</?[a-z]{2,}>", " "),
    (r"(?m)^#+ |^A: |^(?i:answer) - ", ""),
    (r"\bU\.S\.", "US"),
    (r"(?<=[\w)])\*\*(?=[\d(])", "^"),
    (r"\*\*|__", ""),
    (r"(?<!\S)[*_']([^*_'\n]+)[*_'](?![^\s.,])", r"\1"),
    # A dollar sign is a currency if it is escaped, or if it stands before a number and has no partner.
    (r"\\\$|\\(?:pounds|euro|textdollar)\b", "¤"),
    (r"\$\$|(?<!\\)\\[()\[\]]", " "),
    (r"(?<![A-Z])\$(?!\d[^$]*\$\d)([^$\n]+)\$", r"\1"),
    (r"\$(?= ?[-.]?\d)", "¤"),
    (r"\$", " "),
    (r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|rm|bf)(?![a-zA-Z])\.?|\\! *", ""),
    (r"(?<!\\)\\(?:[,;: ]|q?quad\b)", " "),
    (r"\\(?:mathrm|text) ?\{([eid])\}", r"\1"),
    (r"\\(?:text(?:bf|it|rm|normal)?|mbox|mathrm) ?\{~?([^{}]*)\}", r" \1"),
    (r"\\(?:mathbf|boldsymbol|boxed) ?\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1"),
    (r"\\[dtc]frac", r"\\frac"),
    (r"\\frac ?(?:(\w)|\{([^{}]*)\}) ?(?:(\w)|\{([^{}]*)\})", r"\\frac{\1\2}{\3\4}"),
    (r"\^ ?(?:\\circ|\{\\circ\})|\\degree\b", "°"),
    (r"\\%", "%"),
    (r"\{,\}(?=\d{3}(?!\d))", ","),
    (r"\{[,.]\}", "."),
    (r"(?i)(?<![a-z])([ap])\.m\b\.?", r"\1m"),
    (r"百分之(\d+(?:\.\d+)?)", r"\1%"),
    # A slash or a hyphen between a number and a word is no operator: $18/day, an 18-year-old.
    (rf"(?:(?<=\d)|(?<=[a-z]{{3}})) ?/ ?{_BEFORE_WORD}", " per "),
    (rf"(?<=\d)-{_BEFORE_WORD}", " "),
    (r"[^\S\n]+", " "),
)


def in_one_notation(text: str) -> str:
    """`**3½ m²**` and `$3\\tfrac12\\,\\text{m}^{2}$` both become `3\\frac{1}{2} m^{2}`."""
    text = plain(text.replace("。", ". "))
    for pattern, replacement in _UNICODE:
        text = re.sub(pattern, replacement, text)
    # A root sign covers the whole number after it, whereas LaTeX's command covers one digit.
    text = re.sub(r"([√∛]) ?(?:(\d+(?:\.\d+)?)|\(([^()]*)\))", r"\1{\2\3}", text)
    text = re.sub(r"[^\x00-\x7f]", lambda found: _character(found[0]), text)
    for pattern, replacement in _MARKUP:
        text = re.sub(pattern, replacement, text)
    return text.strip()


@lru_cache(maxsize=10_000)
def _character(character: str) -> str:
    """What a character outside ASCII stands for. An unknown symbol becomes `?`, which no formula may hold."""
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    top, slash, bottom = unicodedata.normalize("NFKC", character).partition("⁄")
    if slash:
        return rf"\frac{{{top}}}{{{bottom}}}"
    category = unicodedata.category(character)
    if category[0] in "LM":
        return character
    if category == "Sc":
        return "¤"
    return "?" if category in ("Sm", "No", "Nl") else " "
