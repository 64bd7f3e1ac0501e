"""When two spellings are one label. The scorers `exact` and `label_set` share these rules."""

import re
import unicodedata

from meta_harness.scorers.base import UnreadableTarget
from meta_harness.scorers.structures import without_fence
from meta_harness.scorers.text import MarkerOptions, TextScorer
from meta_harness.scorers.typography import composed, plain, same_length_plain

# In `"a", "b"` the first quote and the last are no pair. An apostrophe within a word is no quote.
_WRAPPED = re.compile(
    r"""(?P<mark>\*{1,3}+|[`"'])(?P<quoted>(?:(?!(?P=mark)\W).)*)(?P=mark)|(?P<sentence>.*)\.""", re.S
)
_MOST_WRAPPERS = 6
_MEANINGFUL_PUNCTUATION = re.compile(
    r"""
      [#%]                               # C#, 5%
    | (?<=\d)[^\w\s](?=\d)               # 1.5, 3/4
    | (?<!\w)[-.](?=\.?\d)               # -7, .5
    | (?<=\w)[-*](?![\w*-])              # O-, A*
    """,
    re.VERBOSE,
)


class LabelOptions(MarkerOptions):
    case_sensitive: bool = False
    ignore_punctuation: bool = False


class LabelScorer(TextScorer):
    options: LabelOptions
    targets_are_labels = True

    def label_key(self, label: str) -> str:
        label = composed(unwrap(plain(label)))
        if self.options.ignore_punctuation:
            label = _without_punctuation(label).strip() or label
        label = " ".join(label.split())
        return label if self.options.case_sensitive else label.casefold()

    def check_target(self, target: str) -> None:
        keys = [self.label_key(label) for label in self.labels_in(target)]
        if not keys or "" in keys:
            raise UnreadableTarget(f"the target {target!r} holds no label under scorer_options.")


def unwrap(text: str) -> str:
    """Drop the code fence, quotes, bold marks and full stop that chat models put around an answer."""
    text = without_fence(text)
    for _ in range(_MOST_WRAPPERS):
        wrapped = _WRAPPED.fullmatch(same_length_plain(text))
        if not wrapped:
            break
        inner = text[slice(*wrapped.span("quoted" if wrapped["mark"] else "sentence"))].strip()
        if not inner:
            break
        text = inner
    return text


def _without_punctuation(label: str) -> str:
    """Replace punctuation with spaces, unless it changes the meaning. Symbols such as + stay."""
    kept = {found.start() for found in _MEANINGFUL_PUNCTUATION.finditer(label)}
    return "".join(
        " " if unicodedata.category(character)[0] == "P" and place not in kept else character
        for place, character in enumerate(label)
    )
