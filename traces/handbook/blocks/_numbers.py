"""Finds the one number that a passage gives as its result. The scorer works out its value."""

import re

from ._text import BOLD, CONCLUSION, DOUBT, bare, sentences

_SIGN = r"(?i:minus |negative )?[-−+]?(?:\\?[$€£¥₹])?[-−]?"
_DIGITS = r"(?:\d+(?:(?:[.,]|[ \u00a0\u2009\u202f](?=\d{3}\b))\d+)*|\.\d+)"
_EXPONENT_OR_FRACTION = r"(?:[eE][-+]?\d+|(?: \d+)?/\d+| ?[¼-¾⅐-⅞])"
_NOT_A_UNIT = (
    r"(?:in|on|at|of|for|to|from|by|with|and|an?|the|more|less|fewer|than|is|are|was|were|per(?! cent))\b"
)
_UNIT = rf"(?: ?%|(?: (?!{_NOT_A_UNIT})[^\W\d_]+){{1,3}})"
_START = r"(?<![^\s(*=:：`是为])"
_END = r"(?=[.,;:!]*(?:[\s)*`。，]|$)|/[a-z]{3})"
_NUMBER = re.compile(f"{_START}{_SIGN}{_DIGITS}{_EXPONENT_OR_FRACTION}?{_UNIT}?{_END}")
"""A number with the few words after it, since they may change its value: "4 million", "4 below zero"."""
_QUALIFIED = re.compile(
    r"\b(?:not|no|never|at least|at most|up to|between|squared|cubed|root|pi"
    r"|half|halves|thirds?|quarters?|tenths?|twice|plus|minus|factorial)\b|n't|[<>≤≥≠±+×÷√π^\\]"
    r"|\b(?:than|over|under|above|below) \**#",
    re.I,
)
"""Beside one of these, a number is not itself the answer. `#` stands for the number."""
_RESULT = re.compile(r"= *|\b(?:is|are|equals|(?<!to )makes?|gives?|leaves|total of|comes to) +")
_CALCULATED = re.compile(rf"= *((?>{_NUMBER.pattern}))(?: (?!to \d|and )[a-z]{{2}}|[,.] )[^=]*$")
"""The result in "so 3 x 12 = 36 eggs in 3 boxes"."""
_AMOUNT_AND_CIRCUMSTANCE = re.compile(rf"({_NUMBER.pattern}) (?:in|for|per) \d+ [a-z]+\.?")
"""As in "36 eggs in 3 boxes"."""
_RETRACTION = re.compile(r"(?:or|no|wait|actually)\b\D*", re.I)
_ASIDE = re.compile(r" \([^()]*\)|,? (?:because|since)\b.*")
_MATH_MODE = re.compile(r"\\[()\[\]]|\$\$|\$(?=[^$]*\$(?!\d))|(?<=[\d}%])\$|\\(?:text|mathrm)\{([^{}]*)\}")


def pick_number(text: str) -> str:
    """The number that the text ends on, with its unit, or one alone on its first line. Failing that, the text."""
    parts = [bare(sentence) for sentence in sentences(_without_latex(text))]
    with_digits = [part for part in parts if re.search(r"\d", part)]
    alone = {part.rstrip(".") for part in with_digits if _is_only_a_number(part.rstrip("."))}
    # The "1." that numbers a step is no answer.
    alone -= set(re.findall(r"^\W*(\d+)\. +\S", text, re.M)) if "\n" in text.strip() else set()
    if not with_digits or len(alone) > 1 or DOUBT.search(with_digits[-1]) or _RETRACTION.fullmatch(parts[-1]):
        return text.strip()
    if len(parts) == 1 and not re.search(r"=|[^\W\d]", parts[0]):
        return parts[0].removesuffix(".")
    opening, last = parts[0].rstrip("."), with_digits[-1]
    if opening in alone and not CONCLUSION.search(last):
        return opening
    is_list = len(with_digits) > 1 and all(re.match(r"[-*•] ", part) for part in with_digits[-2:])
    number = None if is_list else _result_of(last)
    return number or text.strip()


def _is_only_a_number(sentence: str) -> bool:
    return bool(_NUMBER.fullmatch(sentence)) and not re.search(r" [^\W\d]", sentence)


def _without_latex(text: str) -> str:
    """Drop what only sets a number in type: math mode, `\\text{}` and the spelling of separators."""
    text = _MATH_MODE.sub(lambda found: found[1] or "", text.replace(r"\$", "¤"))
    return text.replace("¤", "$").replace("{,}", ",").replace(r"\%", "%").replace(r"\,", "\u2009")


def _result_of(sentence: str) -> str | None:
    """The sentence's only number, or the one in bold, or what follows its last "=", "is" or "so"."""
    sentence = _ASIDE.sub("", sentence)
    endings = _RESULT.split(CONCLUSION.split(sentence)[-1])
    ending = endings[-1] if re.search(r"\d", endings[-1]) else " ".join(endings[-2:])
    if _QUALIFIED.search(_NUMBER.sub("#", ending)):
        return None
    calculated = _CALCULATED.findall(sentence)[-1:]
    for passage in (sentence, " , ".join(BOLD.findall(sentence)), ending, *calculated):
        numbers = _NUMBER.findall(passage)
        if len(numbers) == 1 and not re.search(r"\d", _NUMBER.sub("", passage)):
            return str(numbers[0])
    opening = _AMOUNT_AND_CIRCUMSTANCE.fullmatch(sentence)
    return opening[1] if opening else None
