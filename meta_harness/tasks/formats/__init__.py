"""One reader for each kind of data file. All of them give a `DataTable`, and none retypes a cell."""
