"""Reads and writes a sweep's folder. No other package knows where a file lies in it.

Start at `layout`, which lists the paths, and `reader.Archive`. `writer` changes a sweep, `trace` handles its
event files, and `view` decides what a proposer may read.
"""

__all__ = [
    "editable",
    "files",
    "grid",
    "history",
    "images",
    "inheritance",
    "input_form",
    "item_orders",
    "item_table",
    "modes",
    "narrative",
    "proposals",
    "reader",
    "repeats",
    "reply_cache",
    "score_table",
    "search_results",
    "shared",
    "skimming",
    "source_diff",
    "trace",
    "view",
    "writer",
]
