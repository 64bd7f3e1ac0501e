"""Finds the one label that a passage commits to."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ._text import CONCLUSION, DOUBT, SENTENCE_END, bare
from .thinking import without_thinking

_CONTEXT = 200
"""How many characters on each side of a label are read with it."""
# In Thai, Japanese, Chinese and Korean, a label may touch the words around it.
_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_WORD_START = rf"(?<!{_LETTER})(?<!\d[.,])(?<![a-z]['’])"
_WORD_END = rf"(?!{_LETTER}|[+#]|[.,]\d|['’][a-z])"
_EVERYDAY_WORDS = {"a", "i", "no", "none", "other", "neither", "both"}
"""Before another word, as in "a charge" and "no doubt", these are no labels."""
_WORD_AFTER_A_LABEL = re.compile(r" (?:is|was|fits|seems|and|or|because|since|as|it|the|there|this|that)\b")
"""Before one of these they are labels all the same, as in "A is correct"."""
_NEGATED_BEFORE = re.compile(
    r"(?:(?:\b(?:not(?! only)|never|neither|nor|cannot|unlike|unrelated|nothing|rather than|instead of"
    r"|rules? out|ruling out|eliminates?)|n['’]t)\W+(?:[\w'’]+\W+){0,4}|\b(?:no|non)[ -]|不是|不属于)\W*$",
    re.I,
)
"""As in "not billing" and "rather than a billing issue": at most four words may come between."""
_NEGATED_AFTER = re.compile(
    r"[*)\"'`]*(?: (?:and|or|nor) \S+)?(?: (?!it\b|there\b|th[ai][ts]\b)\w+)?(?:(?: is| are| was| seems| can be|:| -) "
    r"(?:clearly |also |both )?(?:not|no|wrong|incorrect|unlikely|ruled out|eliminated|excluded)\b"
    r"| (?:isn['’]t|aren['’]t|does not|doesn['’]t|cannot|can['’]t)\b)",
    re.I,
)
"""As in "A and B are wrong", "billing: no" and "shipping does not apply"."""
_CLAUSE_END = re.compile(r"[,;:—，；]| [-–] |\b(?:but|so|because|which|therefore|hence|and it)\b", re.I)
_COUNTING_BEFORE = re.compile(
    r"\b(?:step|part|point|question|out of|scale of|\d to|\d ?[-–/]) ?$|[-−]$", re.I
)
_COUNTING_AFTER = re.compile(r"(?: to |-|–)\d")
"""With labels from 1 to 5, "step 1", "out of 5" and "3-4" name none."""
_ALTERNATIVE_BEFORE = re.compile(
    r"\b(?:or|either)(?: maybe| perhaps| possibly| an?| the)*\W+$|[a-z]/$|或者?$", re.I
)
_ALTERNATIVE_AFTER = re.compile(r"\W+or\b|/[a-z]|\?|或", re.I)
_STATED_BEFORE = re.compile(r"(?:^|\bis|['’]s|\bas|:)\W*(?:(?:a|an|option)\W+)?$", re.I)
"""The label opens its sentence, or is what the sentence says that something is."""
_CORRECT_AFTER = re.compile(r"\W* (?:is|fits) (?:the )?(?:correct|right|best)\b", re.I)


@dataclass(frozen=True)
class Mention:
    """One place where a label is named, with the rest of its sentence."""

    label: str
    sentence: int
    before: str
    after: str

    @property
    def is_negated(self) -> bool:
        clause = _CLAUSE_END.split(self.before)[-1]
        return bool(_NEGATED_BEFORE.search(clause) or _NEGATED_AFTER.match(self.after))

    @property
    def is_alternative(self) -> bool:
        return bool(_ALTERNATIVE_BEFORE.search(self.before) or _ALTERNATIVE_AFTER.match(self.after))

    @property
    def is_tentative(self) -> bool:
        return self.is_alternative or bool(DOUBT.search(_CLAUSE_END.split(self.before)[-1]))

    @property
    def is_conceded(self) -> bool:
        """As in "Although it mentions billing, it is technical"."""
        return bool(re.search(r"\b(?:although|though|while|despite)\b[^,]*$", self.before, re.I))

    @property
    def is_alone(self) -> bool:
        return not re.search(r"[\w?]", self.before + self.after)

    @property
    def concludes(self) -> bool:
        return bool(CONCLUSION.search(self.before) or _CORRECT_AFTER.match(self.after))


def pick_label(text: str, labels: Sequence[str]) -> str:
    """The one label that the text commits to. If it hedges, or names none, the text as it stands."""
    text = without_thinking(text).strip()
    answer = bare(text)
    if answer in labels:
        return answer
    by_sentence = _affirmed(answer, labels)
    if not by_sentence or _ends_undecided(by_sentence[-1]):
        return text
    named = [mention for sentence in by_sentence for mention in sentence]
    label = _the_only(named) or _concluded(by_sentence) or _opened_with(named)
    return label or _emphasised(named) or text


def mentions(text: str, labels: Sequence[str]) -> list[Mention]:
    """Each place where the text names a label, if only to deny it."""
    spellings = {_plain(label): label for label in labels if label.strip()}
    if not spellings:
        return []
    # The longest comes first, so "card" is not a second answer where the text says "card arrival".
    longest_first = sorted(spellings, key=len, reverse=True)
    names = "|".join(f"({_pattern(spelling)})" for spelling in longest_first)
    text = _without_step_numbers(text)
    sentence_ends = [end.end() for end in SENTENCE_END.finditer(text)]
    found = []
    for match in re.finditer(f"{_WORD_START}(?:{names}){_WORD_END}", text, re.I):
        start, end = match.span()
        mention = Mention(
            label=match[0] if match[0] in labels else spellings[longest_first[(match.lastindex or 1) - 1]],
            sentence=bisect(sentence_ends, start),
            before=SENTENCE_END.split(text[max(start - _CONTEXT, 0) : start])[-1],
            after=SENTENCE_END.split(text[end : end + _CONTEXT])[0],
        )
        if _means_the_label(match[0], mention):
            found.append(mention)
    return found


def _affirmed(text: str, labels: Sequence[str]) -> list[list[Mention]]:
    """The labels that the text names and does not deny, sentence by sentence."""
    kept = [mention for mention in mentions(text, labels) if not mention.is_negated]
    return [list(named) for _, named in groupby(kept, lambda mention: mention.sentence)]


def _means_the_label(spelled: str, mention: Mention) -> bool:
    """Whether it is the label, and not an article, a variable or a count that is spelled like it."""
    if spelled.isdigit():
        return not (_COUNTING_BEFORE.search(mention.before) or _COUNTING_AFTER.match(mention.after))
    if mention.is_alone:
        return True
    is_letter = len(spelled) == 1 and spelled.isascii()
    if is_letter and spelled != mention.label.strip("()"):
        return mention.after.startswith(")") or mention.before.lower().endswith("option ")
    if spelled.lower() in _EVERYDAY_WORDS and re.match(r"[ -][a-zA-Z]", mention.after):
        is_capital_within_sentence = spelled == "A" and re.search(r"\w $", mention.before)
        return bool(is_capital_within_sentence or _WORD_AFTER_A_LABEL.match(mention.after))
    return True


def _the_only(mentions: Sequence[Mention]) -> str | None:
    labels = {mention.label for mention in mentions}
    return labels.pop() if len(labels) == 1 else None


def _concluded(by_sentence: Sequence[Sequence[Mention]]) -> str | None:
    """The label that the text ends on: after "so" or "but", or by itself after some reasoning."""
    *earlier, last = by_sentence
    if last[0].is_alone or re.fullmatch(r"\W*[\w ]{3,30}\W*:\W*", last[0].before):
        is_list = any(named[0].is_alone or named[0].before.rstrip("* ").endswith(":") for named in earlier)
        return None if is_list else _the_only(last)
    for named in reversed(by_sentence):
        concluding = [mention for mention in named if mention.concludes]
        if not concluding and _follows_first_impression(named[-1], by_sentence):
            concluding = [named[-1]]
        if any(mention.is_tentative for mention in concluding or named):
            return None
        if concluding:
            return _the_only(concluding)
    return None


def _follows_first_impression(mention: Mention, by_sentence: Sequence[Sequence[Mention]]) -> bool:
    """As in "It looks like billing, but it is technical"."""
    turns = re.search(r"\b(?:but|however)\b", mention.before, re.I) and _STATED_BEFORE.search(mention.before)
    return bool(turns) and mention is by_sentence[-1][-1]


def _opened_with(named: Sequence[Mention]) -> str | None:
    """The label that the text states first, if the rest only explains it."""
    opening = named[0]
    others = [mention for mention in named if mention.label != opening.label]
    if opening.is_tentative or any(mention.is_tentative or mention.is_alone for mention in others):
        return None
    if opening.is_alone:
        return opening.label
    in_a_list = re.match(r"\W*(?:and\W+)?$", opening.after.lower().partition(others[0].label.lower())[0])
    if in_a_list or any(_STATED_BEFORE.search(mention.before) for mention in others):
        return None
    return opening.label if _STATED_BEFORE.search(opening.before) else None


def _emphasised(named: Sequence[Mention]) -> str | None:
    """The one label in bold, or the one that is left when those named in passing are set aside."""
    if any(mention.is_tentative for mention in named):
        return None
    in_bold = [mention for mention in named if mention.before.endswith("**")]
    return _the_only(in_bold) or _the_only([mention for mention in named if not mention.is_conceded])


def _ends_undecided(last_sentence: Sequence[Mention]) -> bool:
    """ "It is A or B" is undecided. "It is A or B, so I choose B" is not."""
    if last_sentence[-1].concludes and not last_sentence[-1].is_tentative:
        return False
    return any(mention.is_alternative for mention in last_sentence)


def _without_step_numbers(text: str) -> str:
    steps = re.compile(r"^[ \t*]*\d+[.)] +(?=\S)", re.M)
    return steps.sub("", text) if len(steps.findall(text)) > 1 else text


def _plain(label: str) -> str:
    """The label without case or underscores. An option such as "(B)" is also named by its letter alone."""
    label = re.sub(r"^\((\w)\)$", r"\1", label)
    return " ".join(label.lower().replace("_", " ").split()) or label


def _pattern(spelling: str) -> str:
    return r"(?:[ \t_-]|\\_)+".join(map(re.escape, spelling.split()))
