"""`meta-harness check`. `check.py` runs the steps, and the other modules each try one part of a sweep."""
