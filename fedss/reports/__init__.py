"""A study's answers for people: in a terminal, as a page, and as CSV. A section for each kind."""
