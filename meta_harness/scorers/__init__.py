"""Grades answers. Each scorer is one file or folder, named after it, and one line in `registry.py`.

Start at `base.py` for the `Scorer` type, and at CONTRIBUTING.md for a simple one. An evaluation grades through the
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
