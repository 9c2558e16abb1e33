"""One reader for each kind of file. Each gives a `Table`, and guesses no column's type."""
