"""Recognises targets that hold several labels: as lists, or joined by a separator."""

import re
from collections import Counter
from collections.abc import Sequence

from meta_harness.tasks.formats.table import cell_text
from meta_harness.tasks.guessing.guess import Guess

_LEAST_SHARE_OF_LABELS = 1 / 3
_SEPARATORS = ";|,"
_SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops]|\[[^\]\s]+\]|[-=#/\\().%\d])+")


def are_label_sets(lists: Sequence[list[object] | None]) -> bool:
    """Whether the lists in a target column are sets of labels, and not several spellings of one answer.

    Labels combine freely, so they recur in different lists. The spellings of one answer always come together.
    """
    # In a list of numbers the order may matter, and `exact` forgives less.
    if None in lists or not any(type(entry) is str for entries in lists for entry in entries or ()):
        return False
    sets = [frozenset(map(cell_text, entries or ())) for entries in lists]
    different_lists = Counter(entry for entries in set(sets) for entry in entries)
    recurs = [different_lists[entry] > 1 for entries in sets for entry in entries]
    return not all(sets) or sum(recurs) >= _LEAST_SHARE_OF_LABELS * len(recurs)


def joined_labels(targets: Sequence[str]) -> Guess | None:
    """Recognise targets such as `billing; login`, whose parts also occur alone and in other targets."""
    if all(map(_SMILES.fullmatch, targets)) and any(
        re.search(r"[CcO)]\.[A-Z]", target) for target in targets
    ):
        keys = {"scorer": "label_set", "scorer_options": {"separator": ".", "case_sensitive": True}}
        why = "the targets are molecules in SMILES, whose order does not matter but whose letter case does"
        return Guess(keys, why, 'SMILES joined by "."')
    heading = re.match(r"[^:：\n]{1,20}[:：]", targets[0])
    prefix = heading[0] if heading and all(target.startswith(heading[0]) for target in targets) else ""
    for separator in _SEPARATORS:
        sets = {frozenset(map(str.strip, target.removeprefix(prefix).split(separator))) for target in targets}
        several = [labels for labels in sets if len(labels) > 1]
        alone = {label for labels in sets if len(labels) == 1 for label in labels}
        company = Counter(label for labels in sets for label in labels)
        # In `Paris, France` only one of the parts recurs, so every part has to.
        fitting = [labels for labels in several if all(company[label] > 1 for label in labels)]
        if len(fitting) >= max(2, len(several) / 3) and any(labels & alone for labels in fitting):
            options = ({"separator": separator} if separator != "," else {}) | (
                {"prefix": prefix} if prefix else {}
            )
            why = f"the targets are labels joined by {separator!r}, which recur in other targets"
            form = f'every label that applies, separated by "{separator}"'
            return Guess({"scorer": "label_set", "scorer_options": options}, why, form)
    return None
