"""Grades answers. `registry.py` names each scorer's class, and most other files are parts of one scorer or of several.

Start at `base.py` for the `Scorer` type. CONTRIBUTING.md shows how to add a scorer. An evaluation grades through the
`Grader` in `grading.py`, which applies the rules that hold for every scorer.
"""

__all__ = [
    "base",
    "choice",
    "exact",
    "grading",
    "judge",
    "number",
    "registry",
    "rereading",
    "structures",
    "text",
]
