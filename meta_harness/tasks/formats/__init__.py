"""One reader for each kind of data file. All of them give a `DataTable`, and none retypes a cell.

Start at `table.py` for that type, and at `delimited.py` for CSV.
"""
