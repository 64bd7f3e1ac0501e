"""Turns live Python functions and classes, such as a notebook's, into source files that stand alone.

Proposers edit a harness as text, and it runs in a sandbox, so nothing can be pickled. Start with `modules.py`,
which follows the names that the code uses. `definitions.py` finds the source of a function or a class,
`values.py` writes constants, and `imports.py` tells installed libraries from the user's own modules.
"""

__all__ = ["modules"]
