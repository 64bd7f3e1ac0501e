"""What runs inside the sandbox with a harness.

Apart from `blocks`, this package uses the standard library and relative imports only: it is copied into
the sandbox, and into exports, under another name.
"""
