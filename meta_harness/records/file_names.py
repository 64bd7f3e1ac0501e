"""The names of files that are kept out of whatever is copied into a sweep or shown to a proposer."""

from fnmatch import fnmatchcase

KEY_FILES = ("*.env", ".env.*", ".envrc", ".envrc.*")
MARKS = ("task.yaml", "sweep.json", "grid.json")
"""A folder with one of these holds rows that may be hidden."""
MODES = ".modes.json"
"""A sweep stores only the contents of a folder's files, so this file lists their modes and the folder's links."""
CACHE_FILES = ("__pycache__", ".DS_Store")
"""Cache files that Python and Finder leave behind."""


def holds_keys(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in KEY_FILES)
