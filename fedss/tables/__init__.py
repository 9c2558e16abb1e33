"""People's files, to typed columns, to numbers."""
