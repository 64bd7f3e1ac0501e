"""The kinds of scorer, one a file. `grading` chooses among them."""
