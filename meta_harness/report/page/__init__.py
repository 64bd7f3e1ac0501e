"""A sweep in the browser. Python turns the archive into JSON documents, and the page's scripts draw them.

`bundle` packs the documents into one file, and `server` hands them out on demand. The scripts build every
element from text nodes, so nothing that a model, a harness or a data file wrote is ever parsed as HTML.
"""

__all__ = ["bundle", "server"]
