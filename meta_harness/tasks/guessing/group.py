"""Finds the column by which rows belong together, such as the questions about one passage."""

from collections.abc import Sequence
from statistics import fmean

from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataRow, cell_text
from meta_harness.tasks.guessing.guess import Guess

_LEAST_GROUPS = 20
"""Fewer groups than this cannot fill the splits."""
_SHORTEST_PASSAGE = 200


def guess_group(rows: Sequence[DataRow], definition: Definition, inherited: Sequence[str]) -> Guess:
    """`inherited` are the columns of the objects that the rows were nested in, outermost first."""
    passages = [name for name in definition.input if len(definition.input) > 1]
    for name in (*inherited, *passages):
        if name == definition.target or not all(isinstance(row.cells.get(name), str | int) for row in rows):
            continue
        values = {cell_text(row.cells[name]) for row in rows}
        is_shared = _LEAST_GROUPS <= len(values) <= 0.8 * len(rows)
        if is_shared and (name in inherited or fmean(map(len, values)) >= _SHORTEST_PASSAGE):
            why = f"the rows share {len(values):,} values of it, and what is learnt on one row would help on the others"
            return Guess({"group": name}, why)
    return Guess({})
