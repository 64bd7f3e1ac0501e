"""Turns an archive into something to read: tables, flat rows, a candidate up close, and the page in the browser.

Start at `overview` for the command line's tables, and at `page` for `report` and `view`.
"""

__all__ = ["cell", "experiments", "inspection", "overview", "page", "rows", "tables"]
