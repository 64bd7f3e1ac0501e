"""Compares how the lines of two texts are indented, since that changes the meaning of code and of YAML."""

import re

_INDENTED_LINE = re.compile(r"^(?:  |\t)[ \t]*+\S", re.M)


def same_indentation(answer: str, target: str) -> bool:
    """Whether the answer's lines nest as the target's do. A target with no indented line accepts any answer.

    The width of an indent does not matter. Nor does the first line's indent, where the answer was stripped.
    """
    if "\n" not in target.strip() or not _INDENTED_LINE.search(target):
        return True
    return _levels(answer) in (_levels(target), _levels(target.strip()))


def _levels(text: str) -> list[int]:
    """Return how deep each line is, as 0, 1, 2 and so on. Blank lines are left out."""
    lines = [line for line in text.expandtabs().splitlines() if line.strip()]
    widths = [len(line) - len(line.lstrip()) for line in lines]
    level_of = {width: level for level, width in enumerate(sorted(set(widths)))}
    return [level_of[width] for width in widths]
