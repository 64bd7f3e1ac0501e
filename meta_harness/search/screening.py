"""The checks on a harness that cost nothing, because none of its code runs."""

import ast
import warnings
from collections.abc import Iterable

from meta_harness.leakage import Scan
from meta_harness.records.base import Files
from meta_harness.records.candidate import Candidate, Status


def defect(files: Files) -> str | None:
    if "harness.py" not in files:
        return "the folder has no harness.py"
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(files["harness.py"])
    except SyntaxError as error:
        return f"harness.py, line {error.lineno}: {type(error).__name__}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"harness.py cannot be parsed: {error}"
    return None


def screen(
    candidate: Candidate, files: Files, others: Iterable[Candidate], scan: Scan
) -> tuple[Status, str] | None:
    """Why the candidate should not be scored, if there is a reason."""
    if reason := defect(files):
        return "invalid", reason
    earlier = (c for c in others if c.number < candidate.number and not _barred(c))
    if twin := next((other for other in earlier if other.fingerprint == candidate.fingerprint), None):
        return "duplicate", f"it is the same code as {twin.id}"
    if reason := scan.memorised(files):
        return "flagged", reason
    return None


def _barred(candidate: Candidate) -> bool:
    """Whether it was turned away unscored. The cause may be a comment, which a fingerprint ignores."""
    return candidate.status == "flagged" or (candidate.status == "invalid" and not candidate.items)
