"""Turns a `task.yaml` and the user's data into a `Task`, whose items are cut into splits.

Start at `load_task` in `loading.py`, which calls the other files in order: `definition.py` reads task.yaml,
`sources.py` and `formats/` read the rows, `items.py` makes items of them, and `splitting.py` cuts the splits.
`scaffold.py` writes a new task, with what `guessing/` works out from the data.
"""

__all__ = [
    "bundled",
    "corpus",
    "definition",
    "formats",
    "graded_answers",
    "loading",
    "mended_labels",
    "repository",
    "row_history",
    "scaffold",
    "terminal",
]
