"""Separates the formulas of a sentence from its words, and tells whether the words leave a formula as it is."""

import re
from typing import NamedTuple

from meta_harness.scorers.numbers import vocabulary
from meta_harness.scorers.numbers.amounts import AMOUNT

_LATIN = "a-zA-ZÀ-ɏ"
_TOKEN = re.compile(
    rf"\\(?:begin|end|operatorname|mathbb)\{{\w+\*?\}}|\\[a-zA-Z]+|{AMOUNT}"
    rf"|(?P<latin>[{_LATIN}]+(?:['-][{_LATIN}]{{2,}}|'[a-z])*)|(?P<other>μ[a-zA-Z]|[^\x00-ɏ]+)"
)
_SENTENCE_END = re.compile(r"(?<![.])(?<!\bRs)(?<!\bapprox)\.(?:\s+|$)|\n+|(?<=[^\W\d]{2}[!?])\s+")
_MOST_VARIABLES = 3
"""A longer run of letters is a word, wherever it stands."""
_PUNCTUATION = " ,;:"


class Formula(NamedTuple):
    """Whatever stands between words, with the text on either side of it in its sentence."""

    text: str
    before: str
    after: str

    @property
    def is_asserted(self) -> bool:
        """Whether the sentence gives it as a value, and does not deny it, bound it or calculate with it."""
        return not (
            denies(self.before)
            or vocabulary.MODIFIER_BEFORE.search(self.before[-60:])
            or vocabulary.MODIFIER_AFTER.match(self.after)
            or vocabulary.DENIAL_AFTER.search(self.after)
            or vocabulary.ALTERNATIVE.search(self.after)
            or self.after.endswith("?")
        )


def denies(opening: str) -> bool:
    """Whether the last clause of a sentence's opening denies what follows it."""
    clause = re.split(r"[,;]|\b(?:so|therefore|thus)\b", opening[-300:])[-1]
    # In "those who did not pass are 12", the denial belongs to the subject.
    clause = re.sub(r"\b(?:who|that|which)\b.*\b(?:is|are|was|were)[\s:]*$", "", clause)
    return bool(vocabulary.DENIAL_BEFORE.search(clause))


def split_sentences(text: str) -> list[str]:
    """A sentence that begins with "Or" offers an alternative to the one before, so the two stay together."""
    joined = re.sub(r"[.!]\s+Or\b", " or", text)
    return [sentence.strip() for sentence in _SENTENCE_END.split(joined) if sentence.strip()]


def has_words(text: str) -> bool:
    return any(map(_is_word, _TOKEN.finditer(text)))


def formulas_in(sentence: str) -> list[Formula]:
    """Return the formulas in a sentence.

    Formulas that only "and" or "or" separates are one list. A lone letter among words is a name, not a formula.
    """
    words = [token for token in _TOKEN.finditer(sentence) if _is_word(token)]
    starts = [0, *(word.end() for word in words)]
    ends = [*(word.start() for word in words), len(sentence)]
    formulas: list[Formula] = []
    last_end = 0
    for start, end in zip(starts, ends, strict=True):
        text = _trimmed(sentence[start:end], start > 0, end < len(sentence))
        if not re.search(r"\d|\\[a-zA-Z]|[a-zA-Z] ?[-+*/^=]" if words else r"\S", text):
            continue
        if formulas and re.fullmatch(vocabulary.CONJUNCTION, sentence[last_end:start]):
            earlier = formulas.pop()
            formulas.append(Formula(f"{earlier.text}, {text}", earlier.before, sentence[end:]))
        else:
            formulas.append(Formula(text, sentence[:start], sentence[end:]))
        last_end = end
    return formulas


def _is_word(token: re.Match[str]) -> bool:
    """Whether a run of letters is a word. In `2ab`, `x + ab` and `sin x`, the letters belong to a formula."""
    letters = token["latin"]
    if not letters or not letters.isascii():
        return bool(letters or token["other"])
    if letters in vocabulary.FUNCTIONS:
        return False
    before = token.string[max(0, token.start() - 2) : token.start()]
    after = token.string[token.end() : token.end() + 3]
    if len(letters) == 1:
        is_article = letters in "aAI" and re.match(r" (?:[a-z]{2}|[\d¤])", after)
        return bool(is_article) and before[-1:] in ("", " ")
    if len(letters) > _MOST_VARIABLES or letters in ("and", "or", "per"):
        return not before.endswith(("{", "_"))
    follows_operator = re.search(r"[\d{}_]$|[-+*/^=] ?$", before)
    precedes_operator = re.match(r" ?[+*/^_]| - |[(\d]", after)
    return not (follows_operator or precedes_operator)


def _trimmed(text: str, follows_word: bool, precedes_word: bool) -> str:
    """Strip from a formula the punctuation that belongs to the words around it."""
    text = text.strip(_PUNCTUATION)
    if follows_word:
        # The power of a unit, the end of an abbreviation, a dash or the end of a remark.
        text = re.sub(r"^(?:\^\{?\d\}?|\.(?!\d)|--|\))?", "", text).removesuffix("!")
    if precedes_word:
        text = re.sub(r"(?:\(|--)$", "", text)
    if text.count("(") + text.count("[") != text.count(")") + text.count("]"):
        text = text.removeprefix("(").removesuffix(")")
    if text.count("}") > text.count("{"):
        text = text.removesuffix("}")
    return text.strip(_PUNCTUATION)
