"""Finds what a reply marks as its answer: with `Answer:`, "the answer is", a box, a tag or a JSON key."""

import json
import re
from collections.abc import Sequence

from ._text import BOLD, DOUBT, FENCE, bare, sentences, unfenced

_COLON = r"[*_]{0,2} ?[:：](?:[*_]{2}(?=\s|$))?"
_HEADING = re.compile(
    rf"(?:^[^\w\n\"']*|(?<=[.!?。,;])[ *]+|\b(?=final answer))(?:(?:the|my|final|correct|best) ){{0,2}}answer{_COLON}"
    rf"|^[#* ]*(?:final )?answer[* ]*$|(?:最终|正确)?答案{_COLON}|^#### (?=[^\n]*\d[^\n]*\s*\Z)",
    re.I | re.M,
)
"""As in "Answer:", "**Final answer:**" and "## Answer", or the "#### 18" that ends a GSM8K solution."""
_STRICT_HEADING = re.compile(
    rf"^[#* ]*(?:Answer|ANSWER|Final [Aa]nswer|FINAL ANSWER){_COLON}|^[#*]+ ?(?:Final )?[Aa]nswer[* ]*$", re.M
)
"""Only at the start of a line and with a capital, so that `answer: int = 0` in code is none."""
_PHRASE = re.compile(
    r"\b(?:answer|(?:correct|right|best) (?:option|choice|label|category))\** (?:is|would be|must be)\b"
    r"(?! (?:not|correct|right|wrong|based)\b):?|答案[是为][:：]?",
    re.I,
)
_CORRECTION = re.compile(r"\b(?:wait|actually|correction|on second thought|i made a mistake)\b", re.I)
_TAG = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.I | re.S)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BETWEEN_BOXES = re.compile(r"[\s$]*(?:\\text\{ *)?(,|,? ?and|,? ?or)(?: *\})?[\s$]*")
_REMARK = re.compile(
    r"\n\s*\n|\n[#*( ]*(?i:explanation|reason|reasoning|rationale|justification|note|confidence)\W*:"
    r"|(?:\n|\. )(?:It|This|That|The|Because|I|Let|Hope) [a-z][^\n]*[.!:](?=\s|$)"
)
"""Where a short answer ends: at a blank line, at "Explanation:", or at a sentence that comments on it."""
_OPENS_BLOCK = re.compile(r"(?:(?:def|class|if|for|while|with) [^\n]*|[a-z_][\w-]*):\r?\n[ \t]+\S")
"""A line of code or YAML that ends in a colon. It is part of the answer, unlike "The labels are:"."""
_JSON_OPENING = re.compile(r"""\{\s*["'}]|\[\s*(?:["'{\[\]]|-?\d[\d.\s]*[,\]])""")
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|which)\b")


def short_answer(text: str) -> str | None:
    """The last answer that the text marks, without the remarks that follow it. None if it marks none."""
    if tagged := _TAG.findall(text):
        return boxed(tagged[-1]) or bare(tagged[-1])
    mark = _last_mark(text)
    if not mark:
        return boxed(text)
    passage = _passage_after(mark, text)
    if mark.re is _PHRASE:
        # "The answer is" also turns up in explanations, so a box anywhere says more.
        return boxed(text) or _highlighted(_without_reason(passage))
    # A line such as "Final answer:" may introduce some more working, which ends in a box.
    return boxed(text[mark.end() :]) or _highlighted(passage)


def long_answer(text: str) -> str | None:
    """All that follows the last `Answer:` heading. A long answer can hold a box, or the word "answer"."""
    marks = _outside_code(_STRICT_HEADING, text)
    if not marks:
        return None
    first_line, newline, rest = text[marks[-1].end() :].partition("\n")
    if marks[-1][0].count("**") == 1:
        first_line = first_line.replace("**", "", 1)
    # Lines after the heading's own keep their indentation, which matters in code.
    return f"{first_line.lstrip()}{newline}{rest}".lstrip("\n").rstrip() or None


def json_answer(text: str, keys: Sequence[str]) -> str | None:
    """The answer in a reply that is, or ends in a code block with, a JSON object such as {"answer": 3}."""
    blocks = [fence["code"] for fence in FENCE.finditer(text)]
    try:
        fields = json.loads(blocks[-1] if blocks else text, parse_float=str)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    by_key = {key.lower().replace(" ", "_"): value for key, value in fields.items()}
    for key in keys:
        if key in by_key:
            value = by_key[key]
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return None


def json_in(text: str) -> str | None:
    """The longest JSON object or array in the text. A part of one that is broken or cut off does not count."""
    decoder, found, end = json.JSONDecoder(), [], 0
    while opening := _JSON_OPENING.search(text, end):
        try:
            end = decoder.raw_decode(text, opening.start())[1]
        except (ValueError, RecursionError):
            return None
        found.append(text[opening.start() : end])
    return max(reversed(found), key=len, default=None)


def boxed(text: str) -> str | None:
    """What the last box holds. Boxes joined by "and", "or" or a comma are one answer."""
    answer, end_of_last = None, 0
    for box in _BOX.finditer(text):
        if box.start() < end_of_last:
            continue
        end = _closing_brace(text, box.end())
        if end is None:
            return None
        content = text[box.end() : end].strip()
        if answer and (joined := _BETWEEN_BOXES.fullmatch(text, end_of_last, box.start())):
            content = f"{answer} or {content}" if "or" in joined[1] else f"{answer}, {content}"
        answer, end_of_last = content, end + 1
    return answer or None


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", text[start:]):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return start + brace.start()
    return None


def _last_mark(text: str) -> re.Match[str] | None:
    """A heading outranks a phrase, unless the reply goes on to correct itself."""
    headings = _outside_code(_HEADING, text) or list(_STRICT_HEADING.finditer(text))
    headings = [heading for heading in headings if text[heading.end() :].strip("* \n")]
    phrases = _outside_code(_PHRASE, text)
    if headings and phrases and _CORRECTION.search(text, headings[-1].end(), phrases[-1].start()):
        return phrases[-1]
    marks = headings or phrases
    return marks[-1] if marks else None


def _outside_code(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    fences = [range(*fence.span()) for fence in FENCE.finditer(text)]
    return [
        found for found in pattern.finditer(text) if not any(found.end() - 1 in fence for fence in fences)
    ]


def _passage_after(mark: re.Match[str], text: str) -> str:
    rest = text[mark.end() :].strip()
    if fence := FENCE.match(rest):
        return fence[0]
    lead_in, _, listed = rest.partition("\n")
    if lead_in.endswith(":") and listed.strip() and not _OPENS_BLOCK.match(rest):
        return unfenced(_REMARK.split(listed.strip())[0])
    passage = rest.partition("\n```")[0]
    remark = _REMARK.search(passage)
    if remark and (remark[0].isspace() or not DOUBT.search(remark[0])):
        passage = passage[: remark.start()]
    # A pair of asterisks is left over where the mark and the answer were in bold together.
    if text[: mark.end()].rpartition("\n")[2].count("**") % 2:
        passage = re.sub(r"\*\*(?!\w)", "", passage, count=1)
    return passage.strip()


def _without_reason(passage: str) -> str:
    """From "Paris, because it is the capital.", "Paris"."""
    if DOUBT.search(passage):
        return passage
    return _REASON.split(passage)[0].removesuffix(".")


def _highlighted(passage: str) -> str:
    """From "**Paris** (on the Seine)", "Paris"."""
    bold = BOLD.match(passage)
    if not bold or len(BOLD.findall(passage)) > 1 or DOUBT.search(passage):
        return bare(passage)
    remark_follows = re.match(r"\.?\s+[(—–-] ?\w|\. ", passage[bold.end() :])
    return bare(bold[1] if remark_follows else passage)


def stated_answer(text: str) -> str | None:
    """From a reply with no mark that ends in "The capital is **Paris**.", "Paris"."""
    last = sentences(text)[-1] if text.strip() else ""
    stated = re.search(r"(?:\b(?:is|are|was|were)|:) \*\*([^*]+)\*\*\.?$", last)
    return stated[1] if stated and not DOUBT.search(last) else None
