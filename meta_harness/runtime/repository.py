"""Lets code that was written to run from its repository's root find its files and modules."""

import os
import sys


def settle_in(folder: str) -> None:
    """The working directory has to be writable, so it gets links to what the read-only folder holds."""
    roots = [folder, *filter(os.path.isdir, [os.path.join(folder, "src")])]
    sys.path[:0] = roots
    # For child programs. The variable that goes was for the worker's own start.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, os.environ.get("PYTHONPATH")]))
    os.environ.pop("PYTHONSAFEPATH", None)
    for name in os.listdir(folder):
        if name != "harness.py":
            os.symlink(os.path.join(folder, name), name)
