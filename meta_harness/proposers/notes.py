"""The proposer's notes and scripts, which last from one iteration to the next."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from meta_harness.archive.files import inside
from meta_harness.records.file_names import CACHE_FILES
from meta_harness.records.iteration import NOTES_FILE, Notes

LONGEST_FILE = 200_000
MOST_CHARACTERS = 1_000_000
MOST_FILES = 200


def read_notes(folder: Path) -> Notes:
    """Read the text files in a folder that the proposer controls. Links are never followed."""
    notes: Notes = {}
    if folder.is_symlink():
        return notes
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in CACHE_FILES)
        for name in sorted(names, key=lambda name: (name != NOTES_FILE, name)):
            path = Path(parent, name)
            if len(notes) == MOST_FILES or path.is_symlink() or not path.is_file():
                continue
            with suppress(OSError), path.open(encoding="utf-8", errors="replace", newline="") as file:
                text = file.read(LONGEST_FILE + 1)
                # Notes that are too long are cut, but a part of a script would be of no use.
                if name == NOTES_FILE or (len(text) <= LONGEST_FILE and "\0" not in text):
                    notes[path.relative_to(folder).as_posix()] = text[:LONGEST_FILE]
    return notes


def write_notes(folder: Path, notes: Notes) -> None:
    """Write the files that the folder lacks."""
    for name, text in notes.items():
        if not os.path.lexists(folder / name):
            path = inside(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode(errors="replace"))
            if text.startswith("#!"):
                path.chmod(0o755)


def merge_notes(given: Notes, returned: Notes, current: Notes) -> Notes:
    """Apply one proposer's changes to the `current` notes, which others may have changed since it was `given` them.

    If two have changed the same script, the later one's stands. In notes.md, the new lines of both are kept.
    """
    changed = {path: text for path, text in returned.items() if given.get(path) != text}
    removed = given.keys() - returned.keys()
    kept = {path: text for path, text in current.items() if path not in removed}
    text = current.get(NOTES_FILE, "")
    if ours := changed.get(NOTES_FILE):
        text = _with_new_lines(ours, given.get(NOTES_FILE, text), text)
    changed[NOTES_FILE] = text[:LONGEST_FILE]
    merged: Notes = {}
    room = MOST_CHARACTERS
    for path, text in [(NOTES_FILE, changed[NOTES_FILE]), *changed.items(), *kept.items()]:
        if len(text) <= room and len(merged) < MOST_FILES and not any(_clash(path, p) for p in merged):
            merged[path] = text
            room -= len(text)
    return merged


def _with_new_lines(text: str, before: str, after: str) -> str:
    known = {*before.splitlines(), *text.splitlines()}
    new_lines = [line for line in after.splitlines() if line not in known]
    return "\n".join([text.rstrip("\n"), *new_lines, ""]) if new_lines else text


def _clash(path: str, other: str) -> bool:
    """Whether the two are the same file, or one is a folder of the other."""
    return PurePosixPath(path).is_relative_to(other) or PurePosixPath(other).is_relative_to(path)
