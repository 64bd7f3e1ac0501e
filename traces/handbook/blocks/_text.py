"""The parts of a reply's text: code fences, sentences, and the Markdown around an answer."""

import re
import textwrap

FENCE = re.compile(
    r"^[ \t]*(?P<ticks>`{3,})[\w+#.-]*[ \t]*\n(?P<code>.*?)\n?[ \t]*(?P=ticks)[ \t]*$", re.M | re.S
)
BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)([^*\n]+)\*\*(?![\w*])")
DOUBT = re.compile(
    r"\b(?:or|either|maybe|perhaps|possibly|might|may|could|unless|alternatively|unsure|not sure|at first)\b"
    r"|\?|或|可能",
    re.I,
)
"""Words that leave another answer open."""
CONCLUSION = re.compile(
    r"\b(?:so|therefore|thus|hence|overall|ultimately|finally|in conclusion|in summary|in total|altogether"
    r"|that leaves|actually|i(?: would| will|'d|'ll)? (?:choose|pick|go with|say|classify))\b|因此|所以",
    re.I,
)
SENTENCE_END = re.compile(r"\n+|(?<=[.!?])[ \t]+|(?<=[.!?]\*\*)[ \t]+|(?<=[。！？])")
_WRAPPED = re.compile(r"(\*{1,3}|`{1,3})((?:(?!\1).)+)\1[.。]?", re.S)


def sentences(text: str) -> list[str]:
    """Each line is at least one sentence."""
    return [sentence.strip() for sentence in SENTENCE_END.split(text) if sentence.strip()]


def unfenced(text: str) -> str:
    """The code, if the text is one code block and nothing else. Otherwise the text."""
    fence = FENCE.match(text.strip())
    return fence["code"] if fence and fence.end() == len(text.strip()) else text


def bare(answer: str) -> str:
    """An answer without the code fence, bold marks or backticks around the whole of it."""
    answer = textwrap.dedent(unfenced(answer)).strip()
    # Single asterisks also surround a pattern such as `*.tar*`, so they only go from around words.
    while (wrapped := _WRAPPED.fullmatch(answer)) and (wrapped[1] != "*" or wrapped[2][0].isalnum()):
        answer = wrapped[2].strip()
        if wrapped[1].startswith("`"):
            break
    return answer
